#include "node/switchboard.hpp"

#include <sys/epoll.h>

#include "protocol/dialer.hpp"

namespace isof {

Switchboard::Switchboard(const Path& local)
    : listening_(UdpSocket::bound_to(local)),
      port_(listening_.socket().local_port()),
      poller_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
  watch(listening_);
}

void Switchboard::add_ethernet(uint32_t interface) { watch(ethernet_.emplace(interface)); }

std::vector<size_t> Switchboard::datagram_sizes_to(const Path& path) const {
  constexpr size_t kSafeMtu = 1280;
  if (path.port == 0) {
    return datagram_sizes(ethernet_ ? ethernet_->mtu() : kSafeMtu, EthernetPort::kLengthBytes,
                          kMaxPayloadBytes);
  }
  try {
    const UdpSocket probe = UdpSocket::connected_to(path);
    return datagram_sizes(probe.route_mtu(), probe.header_bytes(), kMaxPayloadBytes);
  } catch (const std::system_error&) {
    return datagram_sizes(kSafeMtu, 48, kMaxPayloadBytes);  // A route may yet appear.
  }
}

void Switchboard::watch(Port& port) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &port}};
  checked(epoll_ctl(fd(), EPOLL_CTL_ADD, port.fd(), &event), "epoll_ctl");
}

void Switchboard::set_peers(const std::vector<Path>& peers) {
  flush();
  likeliest_ = &listening_;
  std::erase_if(peers_, [&](const Peer& peer) {
    if (std::ranges::find(peers, peer.path) != peers.end()) return false;
    // Closing is not enough, because a forked child may hold the socket too.
    epoll_ctl(fd(), EPOLL_CTL_DEL, peer.port->fd(), nullptr);
    return true;
  });
  for (const Path& path : peers) {
    if (port_for(path) != &listening_) continue;
    try {
      auto port = std::make_unique<UdpPort>(listening_.socket().branch_to(path));
      watch(*port);
      peers_.push_back({path, std::move(port)});
    } catch (const std::system_error&) {
      // The listening socket serves this peer too, only less fairly.
    }
  }
}

bool Switchboard::receive_ready(const Handler& handle) {
  epoll_event events[64];
  const int ready = epoll_wait(fd(), events, std::size(events), 0);
  for (int i = 0; i < ready; ++i) {
    likeliest_ = static_cast<Port*>(events[i].data.ptr);
    likeliest_->receive(handle);
  }
  return ready > 0;
}

Port* Switchboard::port_for(const Path& path) {
  if (path.port == 0) return ethernet_ ? &*ethernet_ : nullptr;
  if (listening_.socket().family() == AF_INET && !is_ipv4(path.remote)) return nullptr;
  const auto found = std::ranges::find(peers_, path, &Peer::path);
  return found == peers_.end() ? &listening_ : found->port.get();
}

uint8_t* Switchboard::append(const Path& path, size_t bytes) {
  if (!sending_ || path != sending_path_) {
    flush();
    sending_ = port_for(path);
    sending_path_ = path;
  }
  if (sending_) return sending_->append(path, bytes);
  nowhere_.resize(bytes);
  return nowhere_.data();
}

void Switchboard::flush() {
  if (sending_) std::exchange(sending_, nullptr)->flush();
}

}  // namespace isof
