// Splits a datagram into the parts of a frame. Nothing here is authenticated yet.
#pragma once

#include <optional>

#include "wire/layout.hpp"

namespace isof {

inline constexpr size_t kExtensionBytes = 16;
inline constexpr size_t kNumberOffset = Bth::kBytes + kExtensionBytes;
inline constexpr size_t kHeaderBytes = kNumberOffset + 8;

inline constexpr size_t kInfoFrameBytes = Bth::kBytes + Info::kBytes;
inline constexpr size_t kConnectFrameBytes = Bth::kBytes + Connect::kBytes + kTagBytes;
inline constexpr size_t kAcceptFrameBytes = Bth::kBytes + Accept::kBytes + kTagBytes;
static_assert(kInfoFrameBytes <= kConnectFrameBytes, "a refusal is no longer than its question");

// What a path must carry besides the payload, even if the connection is plain and direct.
inline constexpr size_t kOverheadBytes = RoutingHeader::kBytes + kHeaderBytes + kTagBytes;

constexpr size_t payload_that_fits(size_t datagram_bytes) {
  if (datagram_bytes < kOverheadBytes) return 0;
  return (datagram_bytes - kOverheadBytes) / kPayloadAlignment * kPayloadAlignment;
}

inline bool needs_seal(const Step& step) { return step.offset >= uint32_t(ShellRegister::kSend); }

struct Frame {
  Bth bth;
  MutableBytes bytes;
  // Only in frames of a connection:
  uint64_t number = 0;
  MutableBytes payload;

  bool is_handshake() const { return bth.opcode >= Opcode::kHello; }

  // The extension header, or a handshake frame's body. The opcode decides the type.
  template <class Record>
  Record header() const {
    return Record::load(bytes.data() + Bth::kBytes);
  }
};

// Empty unless the opcode is known and the lengths fit it.
std::optional<Frame> parse_frame(MutableBytes datagram);

// See `copy_streaming` for what a bulk frame needs afterwards.
void place_payload(const Frame& frame, uint8_t* target);

template <class Body>
void store_handshake(uint8_t* out, Opcode opcode, const Body& body) {
  Bth{.opcode = opcode, .partition = kDefaultPartition}.store(out);
  body.store(out + Bth::kBytes);
}

}  // namespace isof
