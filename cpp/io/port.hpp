// Where datagrams enter and leave the host: a socket of some kind.
#pragma once

#include <algorithm>
#include <utility>

#include "protocol/datagram.hpp"

namespace isof {

class Port : public Outbox {
 public:
  virtual ~Port() = default;

  virtual int fd() const = 0;

  // Sends what was appended. A datagram that the kernel won't take counts as lost on the way.
  virtual void flush() = 0;

  // The bytes that can wait here without a drop.
  virtual size_t receive_buffer_bytes() const = 0;

  // Whether the peer's port was reported closed since the last call.
  virtual bool take_port_closed() { return false; }

  // Calls `handle(datagram, now)` for each datagram of the next batch, and returns its size.
  template <class Handler>
  size_t receive(Handler&& handle) {
    const Batch* const batch = take_batch();
    if (!batch) return 0;
    const size_t total = batch->bytes.size();
    for (size_t at = 0; at < total; at += batch->segment_bytes) {
      const MutableBytes bytes =
          batch->bytes.subspan(at, std::min(batch->segment_bytes, total - at));
      handle(Datagram{bytes, batch->path, batch->arrived, batch->ecn_marked}, batch->taken);
    }
    return std::max<size_t>(total, 1);
  }

  // Datagrams of one size from one sender, back to back. The last may be shorter.
  struct Batch {
    MutableBytes bytes;
    size_t segment_bytes = 0;
    Path path;
    Time arrived{}, taken{};
    bool ecn_marked = false;
  };

 private:
  // Null if nothing waits.
  virtual const Batch* take_batch() = 0;
};

}  // namespace isof
