// Takes batches from a socket and splits what the kernel coalesced back into datagrams.
#pragma once

#include <algorithm>
#include <memory>

#include "io/system.hpp"
#include "io/udp_socket.hpp"

namespace isof {

class UdpReceiver {
 public:
  explicit UdpReceiver(const UdpSocket& socket)
      : socket_(socket), buffer_(std::make_unique_for_overwrite<uint8_t[]>(kBufferBytes)) {}

  // Calls `handle(datagram, now)` for each datagram of the next batch. False if there was none.
  template <class Handler>
  bool receive(Handler&& handle) {
    if (!take_batch()) return false;
    for (size_t at = 0; at < batch_bytes_; at += segment_bytes_) {
      const MutableBytes bytes{&buffer_[at], std::min(segment_bytes_, batch_bytes_ - at)};
      handle(Datagram{bytes, path_, arrived_, ecn_marked_}, now_);
    }
    return true;
  }

  // Whether the peer's port was reported closed since the last call.
  bool take_port_closed() { return std::exchange(port_closed_, false); }

 private:
  // No datagram or coalesced batch is larger. One buffer, used over and over, stays in the cache.
  static constexpr size_t kBufferBytes = 65536;

  bool take_batch();
  void take_control(const cmsghdr& header);

  const UdpSocket& socket_;
  std::unique_ptr<uint8_t[]> buffer_;
  size_t batch_bytes_ = 0, segment_bytes_ = 0;
  Path path_;
  Time arrived_{}, now_{};
  bool ecn_marked_ = false;
  bool port_closed_ = false;
};

}  // namespace isof
