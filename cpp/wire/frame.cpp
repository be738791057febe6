#include "wire/frame.hpp"

#include "wire/copy.hpp"

namespace isof {
namespace {

bool handshake_fits(Opcode opcode, size_t bytes) {
  switch (opcode) {
    case Opcode::kHello:
    case Opcode::kInfo:
      return bytes >= kInfoFrameBytes;
    case Opcode::kNotice:
      return bytes == kInfoFrameBytes;
    case Opcode::kConnect:
      return bytes == kConnectFrameBytes;
    case Opcode::kAccept:
      return bytes == kAcceptFrameBytes;
    default:
      return false;
  }
}

bool payload_fits(const Frame& frame) {
  const size_t bytes = frame.payload.size();
  switch (frame.bth.opcode) {
    case Opcode::kWrite:
      return bytes == frame.header<Reth>().length;
    case Opcode::kReadResponse:
      return bytes > 0;
    case Opcode::kAck:
      return bytes <= kMaxWindowPackets / 8;
    case Opcode::kCommand:
      return bytes % Step::kBytes == 0;
    case Opcode::kReply:
      return bytes % sizeof(uint32_t) == 0;
    case Opcode::kEvent:
      return bytes >= EventCounters::kBytes;
    case Opcode::kRead:
      return bytes == 0 || bytes == sizeof(uint32_t);
    case Opcode::kChallenge:
    case Opcode::kKeepAlive:
    case Opcode::kClose:
      return bytes == 0;
    default:
      return false;
  }
}

}  // namespace

void place_payload(const Frame& frame, uint8_t* target) {
  if (frame.bth.bulk) return copy_streaming(target, frame.payload);
  std::memcpy(target, frame.payload.data(), frame.payload.size());
}

std::optional<Frame> parse_frame(MutableBytes datagram) {
  if (datagram.size() < kHeaderBytes || datagram.size() % 4 != 0) return std::nullopt;
  Frame frame{.bth = Bth::load(datagram.data()), .bytes = datagram};
  if (frame.bth.header_version != 0) return std::nullopt;
  if (frame.is_handshake()) {
    if (!handshake_fits(frame.bth.opcode, datagram.size())) return std::nullopt;
    return frame;
  }
  const size_t framing = kHeaderBytes + frame.bth.pad + (frame.bth.sealed ? kTagBytes : kCrcBytes);
  if (datagram.size() < framing) return std::nullopt;
  frame.number = load_word<uint64_t>(datagram.data() + kNumberOffset);
  frame.payload = datagram.subspan(kHeaderBytes, datagram.size() - framing);
  if (!payload_fits(frame)) return std::nullopt;
  return frame;
}

}  // namespace isof
