// Takes what the kernel has coalesced from a socket, with its addresses, ECN bits and arrival time.
#pragma once

#include <memory>

#include "io/port.hpp"
#include "io/udp_socket.hpp"

namespace isof {

class UdpReceiver {
 public:
  explicit UdpReceiver(UdpSocket& socket) : socket_(socket), buffer_(new Buffer) {}

  const Port::Batch* take_batch();

 private:
  // No datagram or coalesced batch is larger. One buffer, used over and over, stays in the cache.
  struct alignas(64) Buffer {
    uint8_t bytes[65536];
  };

  void take_control(const cmsghdr& header);

  UdpSocket& socket_;
  std::unique_ptr<Buffer> buffer_;
  Port::Batch batch_;
};

}  // namespace isof
