#include "io/udp_sender.hpp"

#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>

#include "io/system.hpp"
#include "wire/layout.hpp"

namespace isof {
namespace {

constexpr Duration kFullBufferWait = 2ms;

template <class Value>
void add_control(msghdr& message, int level, int type, const Value& value) {
  auto* header =
      reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + message.msg_controllen);
  header->cmsg_level = level;
  header->cmsg_type = type;
  header->cmsg_len = CMSG_LEN(sizeof value);
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

// A host with several addresses must answer from the one that was asked.
void add_source(msghdr& message, const Block& local, int family) {
  if (family == AF_INET) {
    in_pktinfo info{};
    std::memcpy(&info.ipi_spec_dst, &local[12], sizeof info.ipi_spec_dst);
    add_control(message, IPPROTO_IP, IP_PKTINFO, info);
  } else {
    in6_pktinfo info{};
    std::memcpy(&info.ipi6_addr, local.data(), local.size());
    add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, info);
  }
}

}  // namespace

uint8_t* UdpSender::append(const Path& path, size_t bytes) {
  // Only the last segment of a send may be shorter than the others.
  if (used_ + bytes > kMaxSendBytes || segments_ == kMaxSegments || bytes > segment_bytes_ ||
      used_ != segments_ * segment_bytes_ || path != path_) {
    flush();
  }
  if (segments_++ == 0) {
    path_ = path;
    segment_bytes_ = bytes;
  }
  used_ += bytes;
  return &buffer_->bytes[used_ - bytes];
}

int UdpSender::send(Bytes bytes, size_t segment_bytes) {
  iovec data{const_cast<uint8_t*>(bytes.data()), bytes.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(uint16_t))]{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control};
  SocketAddress remote;
  if (!socket_.is_connected()) {
    remote = remote_of(path_, socket_.family());
    message.msg_name = &remote;
    message.msg_namelen = remote.size();
    if (path_.local != Block{}) add_source(message, path_.local, socket_.family());
  }
  if (segment_bytes) add_control(message, SOL_UDP, UDP_SEGMENT, uint16_t(segment_bytes));
  const auto attempt = [&] {
    if (message.msg_controllen > 0) return sendmsg(socket_.fd(), &message, 0) >= 0;
    return sendto(socket_.fd(), bytes.data(), bytes.size(), 0,
                  static_cast<sockaddr*>(message.msg_name), message.msg_namelen) >= 0;
  };
  if (attempt()) return 0;
  if (errno == EAGAIN) {
    pollfd writable{socket_.fd(), POLLOUT, 0};
    sleep_until({&writable, 1}, clock_now() + kFullBufferWait);
  } else if (errno == ECONNREFUSED) {
    socket_.peer_port_closed =
        true;  // That is news about an earlier datagram; this one is still unsent.
  } else {
    return errno;
  }
  return attempt() ? 0 : errno;
}

void UdpSender::send_one_by_one(Bytes batch) {
  for (size_t at = 0; at < batch.size(); at += segment_bytes_) {
    const Bytes datagram = batch.subspan(at, std::min(segment_bytes_, batch.size() - at));
    // The MTU has shrunk under a connection. Handshake frames measure it, so they must not split.
    if (send(datagram, 0) == EMSGSIZE && Opcode(datagram[0]) < Opcode::kHello) {
      socket_.allow_fragments(true);
      send(datagram, 0);
      socket_.allow_fragments(false);
    }
  }
}

void UdpSender::flush() {
  const Bytes batch{buffer_->bytes, std::exchange(used_, 0)};
  if (std::exchange(segments_, 0) > 1 && may_segment_) {
    const int error = send(batch, segment_bytes_);
    // EIO: the interface can't segment. The others: a segment exceeds the MTU.
    if (error != EIO && error != EMSGSIZE && error != EINVAL) return;
    may_segment_ = error != EIO;
  }
  send_one_by_one(batch);
}

}  // namespace isof
