#include "io/udp_receiver.hpp"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

namespace isof {
namespace {

template <class Value>
Value control_value(const cmsghdr& header) {
  Value value;
  std::memcpy(&value, CMSG_DATA(&header), sizeof value);
  return value;
}

}  // namespace

bool UdpReceiver::take_batch() {
  iovec data{buffer_.get(), kBufferBytes};
  SocketAddress remote;
  alignas(cmsghdr) char control[192];
  msghdr message{.msg_name = &remote,
                 .msg_namelen = sizeof remote,
                 .msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  const ssize_t bytes = recvmsg(socket_.fd(), &message, 0);
  if (bytes < 0) {
    port_closed_ |= errno == ECONNREFUSED;
    return false;
  }
  batch_bytes_ = segment_bytes_ = size_t(bytes);
  path_ = path_to(remote);
  arrived_ = now_ = clock_now();
  ecn_marked_ = false;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header)) {
    take_control(*header);
  }
  return true;
}

void UdpReceiver::take_control(const cmsghdr& header) {
  const auto is = [&](int level, int type) {
    return header.cmsg_level == level && header.cmsg_type == type;
  };
  if (is(SOL_UDP, UDP_GRO)) {
    segment_bytes_ = size_t(std::max(control_value<int>(header), 1));
  } else if (is(SOL_SOCKET, SCM_TIMESTAMPNS)) {
    // The stamp is wall-clock time, which can jump, so only a plausible wait is believed.
    const auto stamp = control_value<timespec>(header);
    const Duration waited = std::chrono::system_clock::now().time_since_epoch() -
                            (stamp.tv_sec * 1s + stamp.tv_nsec * 1ns);
    if (waited > 0ns && waited < 1s) arrived_ = now_ - waited;
  } else if (is(IPPROTO_IP, IP_TOS)) {
    ecn_marked_ = IPTOS_ECN(control_value<uint8_t>(header)) == IPTOS_ECN_CE;
  } else if (is(IPPROTO_IPV6, IPV6_TCLASS)) {
    ecn_marked_ = IPTOS_ECN(control_value<int>(header)) == IPTOS_ECN_CE;
  } else if (is(IPPROTO_IP, IP_PKTINFO)) {
    path_.local = mapped(control_value<in_pktinfo>(header).ipi_spec_dst);
  } else if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
    path_.local = control_value<Block>(header);
  }
}

}  // namespace isof
