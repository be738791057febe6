#include "io/udp_receiver.hpp"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "io/system.hpp"

namespace isof {
namespace {

template <class Value>
Value control_value(const cmsghdr& header) {
  Value value;
  std::memcpy(&value, CMSG_DATA(&header), sizeof value);
  return value;
}

}  // namespace

const Port::Batch* UdpReceiver::take_batch() {
  iovec data{buffer_->bytes, sizeof(Buffer)};
  SocketAddress remote;
  alignas(cmsghdr) char control[192];
  msghdr message{.msg_name = socket_.is_connected() ? nullptr : &remote,
                 .msg_namelen = sizeof remote,
                 .msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  const ssize_t bytes = recvmsg(socket_.fd(), &message, 0);
  if (bytes < 0) {
    socket_.peer_port_closed |= errno == ECONNREFUSED;
    return nullptr;
  }
  const Time now = clock_now();
  batch_ = {.bytes = {buffer_->bytes, size_t(bytes)},
            .segment_bytes = size_t(bytes),
            .path = socket_.is_connected() ? socket_.peer() : path_to(remote),
            .arrived = now,
            .taken = now};
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
    take_control(*header);
  }
  return &batch_;
}

void UdpReceiver::take_control(const cmsghdr& header) {
  const auto is = [&](int level, int type) {
    return header.cmsg_level == level && header.cmsg_type == type;
  };
  if (is(SOL_UDP, UDP_GRO)) {
    batch_.segment_bytes = size_t(std::max(control_value<int>(header), 1));
  } else if (is(SOL_SOCKET, SCM_TIMESTAMPNS)) {
    // The stamp is wall-clock time, which can jump, so only a plausible wait is believed.
    const auto stamp = control_value<timespec>(header);
    const Duration waited = std::chrono::system_clock::now().time_since_epoch() -
                            (stamp.tv_sec * 1s + stamp.tv_nsec * 1ns);
    if (waited > 0ns && waited < 1s) batch_.arrived = batch_.taken - waited;
  } else if (is(IPPROTO_IP, IP_TOS)) {
    batch_.ecn_marked = IPTOS_ECN(control_value<uint8_t>(header)) == IPTOS_ECN_CE;
  } else if (is(IPPROTO_IPV6, IPV6_TCLASS)) {
    batch_.ecn_marked = IPTOS_ECN(control_value<int>(header)) == IPTOS_ECN_CE;
  } else if (is(IPPROTO_IP, IP_PKTINFO)) {
    batch_.path.local = mapped(control_value<in_pktinfo>(header).ipi_spec_dst);
  } else if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
    batch_.path.local = control_value<Block>(header);
  }
}

}  // namespace isof
