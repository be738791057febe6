// Gathers an engine's datagrams, and sends each run of equal ones in one segmented call.
#pragma once

#include <memory>

#include "io/udp_socket.hpp"

namespace isof {

class UdpSender {
 public:
  explicit UdpSender(UdpSocket& socket)
      : socket_(socket), buffer_(new Buffer), may_segment_(socket.has_gso()) {}

  uint8_t* append(const Path& path, size_t bytes);
  void flush();

 private:
  struct alignas(64) Buffer {
    uint8_t bytes[kMaxSendBytes];
  };

  int send(Bytes bytes, size_t segment_bytes);
  void send_one_by_one(Bytes batch);

  UdpSocket& socket_;
  std::unique_ptr<Buffer> buffer_;
  Path path_;
  size_t used_ = 0;
  size_t segment_bytes_ = 0;
  size_t segments_ = 0;
  bool may_segment_;
};

}  // namespace isof
