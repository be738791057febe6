#include "protocol/session.hpp"

namespace isof {

Key Session::key(Purpose purpose, Direction direction, uint32_t generation) const {
  // A client may leave the choice of slot to the node, so the handshake's keys can't depend on it.
  const bool asked = purpose == Purpose::kHandshake;
  return derive_key(credential, {.purpose = purpose,
                                 .direction = direction,
                                 .version = connect.version,
                                 .mode = connect.mode,
                                 .protocol = connect.protocol,
                                 .credential = connect.credential,
                                 .slot = asked ? connect.slot : accept.slot,
                                 .epoch = asked ? connect.epoch : accept.epoch,
                                 .generation = generation,
                                 .node = node,
                                 .boot = connect.boot,
                                 .counter = connect.counter,
                                 .nonce = connect.nonce});
}

Block Session::proof(Direction direction) const {
  uint8_t transcript[Connect::kBytes + Accept::kBytes];
  connect.store(transcript);
  accept.store(transcript + Connect::kBytes);
  const size_t covered = direction == Direction::kToNode ? Connect::kBytes : sizeof transcript;
  return cmac(key(Purpose::kHandshake, direction), {transcript, covered});
}

uint32_t Session::crc_seed(Direction direction) const {
  return load_word<uint32_t>(key(Purpose::kChecks, direction).data());
}

uint32_t Session::first_r_key() const {
  return load_word<uint32_t>(key(Purpose::kChecks, Direction::kToNode).data() + 4) & ~0xFFu;
}

}  // namespace isof
