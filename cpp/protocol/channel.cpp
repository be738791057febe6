#include "protocol/channel.hpp"

#include <algorithm>

#include "crypto/crc32c.hpp"
#include "wire/copy.hpp"

namespace isof {

Channel::Channel(const Session& session, Direction outbound, const Path& path,
                 uint64_t first_number)
    : session_(session),
      outbound_(outbound),
      inbound_(outbound == Direction::kToNode ? Direction::kFromNode : Direction::kToNode),
      path_(path),
      outbound_seed_(session.crc_seed(outbound_)),
      inbound_seed_(session.crc_seed(inbound_)),
      next_number_(first_number),
      is_strict_(session.is_idma() && outbound == Direction::kFromNode),
      unseen_from_(first_number) {}

Gcm& Channel::cipher(std::optional<Generation>& cached, Direction direction, uint64_t number) {
  const uint64_t index = number / kPacketsPerKey;
  if (!cached || cached->index != index) {
    cached = Generation{index, Gcm(session_.key(Purpose::kTraffic, direction, uint32_t(index)))};
  }
  return cached->cipher;
}

uint8_t* Channel::begin_frame(const Path& path, Outbox& out, Bth& bth, size_t payload_bytes) {
  bth.partition = kDefaultPartition;
  bth.connection =
      outbound_ == Direction::kToNode ? session_.accept.connection : session_.connect.connection;
  bth.pad = -payload_bytes % 4;
  bth.sealed |= session_.connect.mode == Mode::kSealed;
  bth.idma = session_.is_idma();
  bth.key_phase = next_number_ / kPacketsPerKey % 2;
  const size_t trailer = bth.sealed ? kTagBytes : kCrcBytes;
  uint8_t* const frame = out.append(path, kHeaderBytes + payload_bytes + bth.pad + trailer);
  bth.store(frame);
  store_word(frame + kNumberOffset, next_number_);
  return frame;
}

uint64_t Channel::protect(uint8_t* frame, const Bth& bth, Bytes payload) {
  uint8_t* const body = frame + kHeaderBytes;
  if (bth.pad) {
    std::fill_n(std::ranges::copy(payload, body).out, bth.pad, 0);
    payload = {body, payload.size() + bth.pad};
  }
  if (bth.sealed) {
    // The next frame's payload follows this one's, and can load while it is sealed.
    if (bth.bulk && payload.size() < 2048)
      prefetch(payload.data() + payload.size(), payload.size());
    cipher(sealing_, outbound_, next_number_)
        .seal(next_number_, {frame, kHeaderBytes}, payload, body);
  } else {
    const uint32_t after_header = crc32c(outbound_seed_, {frame, kHeaderBytes});
    store_word(body + payload.size(), ~copy_with_crc32c(after_header, payload, body));
  }
  return next_number_++;
}

bool Channel::is_authentic(const Frame& frame) {
  const uint64_t generation = frame.number / kPacketsPerKey;
  if (generation > unseen_from_ / kPacketsPerKey + 1) return false;
  const size_t padded = frame.payload.size() + frame.bth.pad;
  if (frame.bth.sealed) {
    return cipher(opening_[generation % opening_.size()], inbound_, frame.number)
        .open(frame.number, frame.bytes.first(kHeaderBytes),
              frame.bytes.subspan(kHeaderBytes, padded));
  }
  const Bytes covered = frame.bytes.first(kHeaderBytes + padded);
  return session_.connect.mode == Mode::kPlain &&
         ~crc32c(inbound_seed_, covered) == load_word<uint32_t>(covered.data() + covered.size());
}

bool Channel::open(const Frame& frame) {
  const uint64_t number = frame.number;
  if (number < unseen_from_ &&
      (is_strict_ || unseen_from_ - number > kReplayWindow || seen_.test(number))) {
    return false;
  }
  if (!is_authentic(frame)) return false;
  if (number >= unseen_from_) {
    const uint64_t skipped = std::min<uint64_t>(number - unseen_from_, kReplayWindow);
    for (uint64_t stale = number - skipped; stale < number; ++stale) seen_.clear(stale);
    unseen_from_ = number + 1;
  }
  seen_.set(number);
  return true;
}

}  // namespace isof
