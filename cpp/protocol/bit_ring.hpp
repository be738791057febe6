#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace isof {

// One bit for each of the latest kBits sequence numbers.
template <size_t kBits>
class BitRing {
 public:
  bool test(uint64_t at) const { return words_[index(at)] >> (at % 64) & 1; }
  void set(uint64_t at) { words_[index(at)] |= uint64_t{1} << (at % 64); }
  void clear(uint64_t at) { words_[index(at)] &= ~(uint64_t{1} << (at % 64)); }

  // The 64 bits from `at` on, the first in the lowest place.
  uint64_t word(uint64_t at) const {
    const uint64_t low = words_[index(at)] >> (at % 64);
    return at % 64 ? low | words_[index(at + 64)] << (64 - at % 64) : low;
  }

 private:
  static size_t index(uint64_t at) { return at % kBits / 64; }

  std::array<uint64_t, kBits / 64> words_{};
};

}  // namespace isof
