#include "io/ethernet_port.hpp"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>

#include "io/system.hpp"
#include "io/udp_socket.hpp"
#include "wire/layout.hpp"

namespace isof {
namespace {

sockaddr_ll link_address(uint32_t interface, const Block& mac = {}) {
  sockaddr_ll address{.sll_family = AF_PACKET,
                      .sll_protocol = htons(kEtherType),
                      .sll_ifindex = int(interface),
                      .sll_halen = ETH_ALEN};
  std::memcpy(address.sll_addr, mac.data(), ETH_ALEN);
  return address;
}

}  // namespace

EthernetPort::EthernetPort(uint32_t interface, std::optional<Block> peer)
    // With no protocol yet, it takes nothing from other interfaces before it is bound.
    : fd_(checked(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")),
      interface_(interface),
      peer_(peer),
      incoming_(65536) {
  for (const int option : {SO_RCVBUF, SO_SNDBUF}) {
    setsockopt(fd(), SOL_SOCKET, option, &kSocketBufferBytes, sizeof kSocketBufferBytes);
  }
  const sockaddr_ll local = link_address(interface);
  checked(bind(fd(), reinterpret_cast<const sockaddr*>(&local), sizeof local), "bind");
  ifreq request{};
  if_indextoname(interface, request.ifr_name);
  checked(ioctl(fd(), SIOCGIFMTU, &request), "ioctl");
  mtu_ = size_t(request.ifr_mtu);
}

size_t EthernetPort::receive_buffer_bytes() const { return granted_receive_bytes(fd()); }

uint8_t* EthernetPort::append(const Path& path, size_t bytes) {
  flush();
  outgoing_to_ = path.remote;
  outgoing_.resize(kLengthBytes + bytes);
  store_word(outgoing_.data(), uint16_t(bytes));
  return &outgoing_[kLengthBytes];
}

void EthernetPort::flush() {
  if (outgoing_.empty()) return;
  const sockaddr_ll remote = link_address(interface_, outgoing_to_);
  sendto(fd(), outgoing_.data(), outgoing_.size(), 0, reinterpret_cast<const sockaddr*>(&remote),
         sizeof remote);
  outgoing_.clear();
}

const Port::Batch* EthernetPort::take_batch() {
  sockaddr_ll remote{};
  socklen_t size = sizeof remote;
  const ssize_t bytes = recvfrom(fd(), incoming_.data(), incoming_.size(), 0,
                                 reinterpret_cast<sockaddr*>(&remote), &size);
  if (bytes < 0) return nullptr;
  const Time now = clock_now();
  batch_ = {.arrived = now, .taken = now};
  std::memcpy(batch_.path.remote.data(), remote.sll_addr, ETH_ALEN);
  const size_t length = load_word<uint16_t>(incoming_.data());
  if (kLengthBytes + length <= size_t(bytes) && remote.sll_pkttype != PACKET_OTHERHOST &&
      batch_.path.remote == peer_.value_or(batch_.path.remote)) {
    batch_.bytes = {&incoming_[kLengthBytes], length};
    batch_.segment_bytes = length;
  }
  return &batch_;
}

}  // namespace isof
