// Gathers an engine's datagrams, and sends each run of equal ones in one segmented call.
#pragma once

#include <vector>

#include "io/udp_socket.hpp"

namespace isof {

class UdpSender final : public Outbox {
 public:
  explicit UdpSender(UdpSocket& socket)
      : socket_(socket), buffer_(kMaxSendBytes), may_segment_(socket.has_gso()) {}

  uint8_t* append(const Path& path, size_t bytes) override;

  // A datagram that the kernel won't take counts as lost on the way.
  void flush();

  // Whether a send has found the peer's port closed since the last call.
  bool take_port_closed() { return std::exchange(port_closed_, false); }

 private:
  int send(Bytes bytes, size_t segment_bytes);
  void send_one_by_one(Bytes batch);

  UdpSocket& socket_;
  std::vector<uint8_t> buffer_;
  Path path_;
  size_t used_ = 0;
  size_t segment_bytes_ = 0;
  size_t segments_ = 0;
  bool may_segment_;
  bool port_closed_ = false;
};

}  // namespace isof
