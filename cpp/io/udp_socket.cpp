#include "io/udp_socket.hpp"

#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

namespace isof {
namespace {

int family_of(const Path& path) { return is_ipv4(path.remote) ? AF_INET : AF_INET6; }

int get(int fd, int level, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  checked(getsockopt(fd, level, option, &value, &size), "getsockopt");
  return value;
}

}  // namespace

size_t granted_receive_bytes(int fd) {
  // Linux grants what rmem_max allows, and reports twice that to cover its own bookkeeping.
  return size_t(get(fd, SOL_SOCKET, SO_RCVBUF)) / 2;
}

UdpSocket::UdpSocket(int family)
    : fd_(checked(socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")),
      family_(family) {
  set(SOL_SOCKET, SO_RCVBUF, kSocketBufferBytes);
  set(SOL_SOCKET, SO_SNDBUF, kSocketBufferBytes);
  set(SOL_SOCKET, SO_TIMESTAMPNS, 1);
  has_gso_ = set(SOL_UDP, UDP_SEGMENT, 0);
  has_gro_ = set(SOL_UDP, UDP_GRO, 1);
  // An IPv6 socket carries IPv4 too, under the IPv4 options.
  set(IPPROTO_IP, IP_TOS, IPTOS_ECN_ECT0);
  set(IPPROTO_IP, IP_RECVTOS, 1);
  if (family == AF_INET6) {
    set(IPPROTO_IPV6, IPV6_TCLASS, IPTOS_ECN_ECT0);
    set(IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
  }
  allow_fragments(false);
}

UdpSocket UdpSocket::bound_to(const Path& path) {
  UdpSocket socket(family_of(path));
  const SocketAddress local = remote_of(path, socket.family_);
  if (socket.family_ == AF_INET) {
    socket.set(IPPROTO_IP, IP_PKTINFO, 1);
  } else {
    socket.set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
    socket.set(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
  }
  checked(bind(socket.fd(), &local.any, local.size()), "bind");
  return socket;
}

UdpSocket UdpSocket::connected_to(const Path& path) {
  UdpSocket socket(family_of(path));
  const SocketAddress remote = remote_of(path, socket.family_);
  checked(connect(socket.fd(), &remote.any, remote.size()), "connect");
  socket.is_connected_ = true;
  socket.peer_ = path;
  return socket;
}

UdpSocket UdpSocket::branch_to(const Path& path) {
  UdpSocket branch(family_);
  if (family_ == AF_INET6) branch.set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Only this user's sockets can share the port, and only those that ask to, which a second node
  // doesn't: it still finds the port in use.
  set(SOL_SOCKET, SO_REUSEPORT, 1);
  branch.set(SOL_SOCKET, SO_REUSEPORT, 1);
  const SocketAddress local =
      remote_of({.remote = path.local, .interface = path.interface, .port = local_port()}, family_);
  const SocketAddress remote = remote_of(path, family_);
  checked(bind(branch.fd(), &local.any, local.size()), "bind");
  checked(connect(branch.fd(), &remote.any, remote.size()), "connect");
  // Until just now it could take anyone's datagrams, which would pass for the peer's.
  for (int dropped = 0; dropped < 4096 && recv(branch.fd(), nullptr, 0, 0) >= 0;) ++dropped;
  branch.is_connected_ = true;
  branch.peer_ = path;
  return branch;
}

bool UdpSocket::set(int level, int option, int value) {
  return setsockopt(fd(), level, option, &value, sizeof value) == 0;
}

uint16_t UdpSocket::local_port() const {
  SocketAddress local{};
  socklen_t size = sizeof local;
  checked(getsockname(fd(), &local.any, &size), "getsockname");
  return uint16_t(path_to(local).port);
}

size_t UdpSocket::route_mtu() const {
  return size_t(family_ == AF_INET ? get(fd(), IPPROTO_IP, IP_MTU)
                                   : get(fd(), IPPROTO_IPV6, IPV6_MTU));
}

void UdpSocket::allow_fragments(bool allowed) {
  set(IPPROTO_IP, IP_MTU_DISCOVER, allowed ? IP_PMTUDISC_DONT : IP_PMTUDISC_DO);
  if (family_ == AF_INET6) {
    set(IPPROTO_IPV6, IPV6_MTU_DISCOVER, allowed ? IPV6_PMTUDISC_DONT : IPV6_PMTUDISC_DO);
  }
}

}  // namespace isof
