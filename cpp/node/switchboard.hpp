// A node's sockets. Besides the one that it listens on, each peer with a connection gets its own on
// the same port: the kernel then keeps its route, and its packets queue behind no one else's.
#pragma once

#include <functional>
#include <vector>

#include "io/ethernet_port.hpp"
#include "io/udp_port.hpp"

namespace isof {

class Switchboard final : public Outbox {
 public:
  using Handler = std::function<void(const Datagram&, Time now)>;

  explicit Switchboard(const Path& local);

  // Also serves raw Ethernet on an interface.
  void add_ethernet(uint32_t interface);

  std::vector<size_t> datagram_sizes_to(const Path& path) const;

  uint16_t port() const { return port_; }
  size_t receive_buffer_bytes() const { return listening_.receive_buffer_bytes(); }

  // Ready when any socket is.
  int fd() const { return poller_.get(); }

  void set_peers(const std::vector<Path>& peers);

  // Takes one batch from the socket that is most likely to have one, or from each that has.
  bool receive_likeliest(const Handler& handle) { return likeliest_->receive(handle); }
  bool receive_ready(const Handler& handle);

  uint8_t* append(const Path& path, size_t bytes) override;
  void flush();

 private:
  struct Peer {
    Path path;
    std::unique_ptr<UdpPort> port;
  };

  void watch(Port& port);
  Port* port_for(const Path& path);

  UdpPort listening_;
  std::optional<EthernetPort> ethernet_;
  std::vector<uint8_t> nowhere_;  // Takes datagrams for paths that no socket can serve.
  uint16_t port_;
  Descriptor poller_;
  std::vector<Peer> peers_;
  Port* likeliest_ = &listening_;
  Port* sending_ = nullptr;  // The only one with unsent datagrams.
  Path sending_path_;
};

}  // namespace isof
