// One end of a connection: numbers and protects what it sends, and refuses what is forged or
// replayed.
#pragma once

#include <optional>

#include "protocol/bit_ring.hpp"
#include "protocol/datagram.hpp"
#include "protocol/session.hpp"

namespace isof {

class Channel {
 public:
  Channel(const Session& session, Direction outbound, const Path& path, uint64_t first_number = 0);

  // Fills in the BTH's connection, pad and key fields. Returns the packet number.
  template <class Extension>
  uint64_t send(Outbox& out, Bth bth, const Extension& extension, Bytes payload = {}) {
    return send_on(path_, out, bth, extension, payload);
  }

  template <class Extension>
  uint64_t send_on(const Path& path, Outbox& out, Bth bth, const Extension& extension,
                   Bytes payload = {}) {
    static_assert(Extension::kBytes == kExtensionBytes);
    uint8_t* const frame = begin_frame(path, out, bth, payload.size());
    extension.store(frame + Bth::kBytes);
    return protect(frame, bth, payload);
  }

  // True if the frame is the peer's and new. Its payload is then in the clear.
  bool open(const Frame& frame);

  const Session& session() const { return session_; }
  const Path& path() const { return path_; }
  void move_to(const Path& path) { path_ = path; }
  uint64_t next_number() const { return next_number_; }

 private:
  static constexpr size_t kReplayWindow = 4096;

  struct Generation {
    uint64_t index;
    Gcm cipher;
  };

  uint8_t* begin_frame(const Path& path, Outbox& out, Bth& bth, size_t payload_bytes);
  uint64_t protect(uint8_t* frame, const Bth& bth, Bytes payload);
  bool is_authentic(const Frame& frame);
  Gcm& cipher(std::optional<Generation>& cached, Direction direction, uint64_t number);

  Session session_;
  Direction outbound_, inbound_;
  Path path_;
  uint32_t outbound_seed_, inbound_seed_;
  uint64_t next_number_;
  std::optional<Generation> sealing_;
  // The previous, current and next generation, so that forgeries can't force new derivations.
  std::array<std::optional<Generation>, 3> opening_;
  bool is_strict_;        // Only a counter, as an iDMA node keeps: whatever is late is refused.
  uint64_t unseen_from_;  // One past the highest number opened.
  BitRing<kReplayWindow> seen_;
};

}  // namespace isof
