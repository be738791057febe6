#include "protocol/channel.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "crypto/crc32c.hpp"
#include "tests/check.hpp"
#include "tests/sim/recorder.hpp"

namespace isof::sim {
namespace {

const std::vector<uint8_t> kPayload{'h', 'e', 'l', 'l', 'o'};

struct Ends {
  explicit Ends(Mode mode, uint64_t first_number = 0)
      : session{.credential = {1}, .connect = {.mode = mode}},
        sender(session, Direction::kToNode, {}, first_number),
        receiver(session, Direction::kFromNode, {}, first_number) {}

  std::vector<uint8_t> frame() {
    Recorder out;
    sender.send(out, {.opcode = Opcode::kWrite}, Reth{.length = 5}, kPayload);
    return out.datagrams[0];
  }

  bool accepts(std::vector<uint8_t> bytes) {
    const std::optional<Frame> parsed = parse_frame(bytes);
    return parsed && receiver.open(*parsed) && std::ranges::equal(parsed->payload, kPayload);
  }

  Session session;
  Channel sender, receiver;
};

TEST(every_flipped_bit_is_refused) {
  for (const Mode mode : {Mode::kSealed, Mode::kPlain}) {
    Ends ends(mode);
    const std::vector<uint8_t> genuine = ends.frame();
    for (size_t bit = 0; bit < 8 * genuine.size(); ++bit) {
      std::vector<uint8_t> changed = genuine;
      changed[bit / 8] ^= uint8_t(1 << bit % 8);
      CHECK(!ends.accepts(changed));
    }
    CHECK(ends.accepts(genuine));
  }
}

TEST(a_frame_is_accepted_once_in_any_order_within_the_window) {
  Ends ends(Mode::kSealed);
  std::vector<std::vector<uint8_t>> frames(12'000);
  for (auto& frame : frames) frame = ends.frame();
  std::mt19937 random(1);
  std::set<size_t> seen;
  for (size_t front = 0; front + 3000 < frames.size(); ++front) {
    const size_t pick = front + random() % 3000;
    CHECK(ends.accepts(frames[pick]) == seen.insert(pick).second);
  }
  for (size_t old = 0; old < 5000; ++old) CHECK(!ends.accepts(frames[old]));
}

TEST(keys_change_with_the_generation_and_late_frames_still_open) {
  Ends ends(Mode::kSealed, kPacketsPerKey - 1);
  const std::vector<uint8_t> old_key = ends.frame();
  std::vector<uint8_t> new_key = ends.frame();
  CHECK(!Bth::load(old_key.data()).key_phase && Bth::load(new_key.data()).key_phase);
  CHECK(ends.accepts(new_key) && ends.accepts(old_key));
  Gcm first(ends.session.key(Purpose::kTraffic, Direction::kToNode, 0));
  CHECK(!first.open(kPacketsPerKey, {new_key.data(), kHeaderBytes}, {&new_key[kHeaderBytes], 8}));
}

TEST(a_sealed_connection_takes_no_plain_frame_even_with_the_right_crc) {
  Ends ends(Mode::kSealed);
  std::vector<uint8_t> frame = Ends(Mode::kPlain).frame();
  const size_t covered = frame.size() - kCrcBytes;
  store_word(&frame[covered],
             ~crc32c(ends.session.crc_seed(Direction::kToNode), {frame.data(), covered}));
  CHECK(!ends.accepts(frame));
}

TEST(a_frame_sent_back_to_its_sender_is_refused) {
  Ends ends(Mode::kSealed);
  std::vector<uint8_t> frame = ends.frame();
  CHECK(!ends.sender.open(*parse_frame(frame)));
}

TEST(every_crc_method_gives_the_standard_result) {
  const std::array<uint8_t, 9> digits{'1', '2', '3', '4', '5', '6', '7', '8', '9'};
  std::mt19937 random(1);
  std::vector<uint8_t> data(3000);
  for (uint8_t& byte : data) byte = uint8_t(random());
  for (const Crc32cMethod& method : crc32c_methods()) {
    CHECK(~method.run(~0u, digits) == 0xE3069283);
    for (size_t size = 0; size < data.size() - 7; ++size) {
      const Bytes part{&data[size % 7], size};
      const auto state = uint32_t(random());
      const uint32_t expected = crc32c_methods().back().run(state, part);
      std::vector<uint8_t> copy(size);
      CHECK(method.run(state, part) == expected);
      CHECK(method.copy(state, part, copy.data()) == expected && std::ranges::equal(copy, part));
    }
  }
}

}  // namespace
}  // namespace isof::sim
