#include "crypto/crc32c.hpp"

#include <algorithm>
#include <vector>

#include "wire/copy.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace isof {
namespace {

// Polynomials are bit-reversed, as in the CRC register: bit 31 is x^0.
constexpr uint32_t kPolynomial = 0x82F63B78;

constexpr uint32_t times_x(uint32_t value, size_t times) {
  while (times--) value = (value >> 1) ^ (value & 1 ? kPolynomial : 0);
  return value;
}

constexpr auto kByteTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) table[byte] = times_x(byte, 8);
  return table;
}();

uint32_t by_table(uint32_t state, Bytes data) {
  for (const uint8_t byte : data) state = (state >> 8) ^ kByteTable[uint8_t(state ^ byte)];
  return state;
}

template <auto kRun>
uint32_t copy_then(uint32_t state, Bytes data, uint8_t* target) {
  std::ranges::copy(data, target);
  return kRun(state, {target, data.size()});
}

#if defined(__x86_64__)

// The factor that moves a 64-bit word `bits` further along the message. A carry-less product of
// reversed 64- and 32-bit values, read as 128 bits, has gained x^33 already.
constexpr int64_t mover(size_t bits) { return times_x(0x80000000, bits - 33); }

template <class Word = uint64_t>
Word word_at(const uint8_t* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

__attribute__((target("sse4.2"))) uint32_t by_one_lane(uint32_t state, Bytes data) {
  size_t at = 0;
  uint64_t wide = state;
  for (; at + 8 <= data.size(); at += 8) wide = _mm_crc32_u64(wide, word_at(&data[at]));
  if (at + 4 <= data.size()) {
    wide = _mm_crc32_u32(uint32_t(wide), word_at<uint32_t>(&data[at]));
    at += 4;
  }
  for (; at < data.size(); ++at) wide = _mm_crc32_u8(uint32_t(wide), data[at]);
  return uint32_t(wide);
}

// The instruction takes three cycles but starts one a cycle, so three lanes fill it.
__attribute__((target("sse4.2,pclmul"))) uint32_t by_three_lanes(uint32_t state, Bytes data) {
  constexpr size_t kLane = 240;  // Two rounds cover a frame at MTU 1500.
  constexpr int64_t kOneLane = mover(8 * kLane), kTwoLanes = mover(16 * kLane);
  for (; data.size() >= 3 * kLane; data = data.subspan(3 * kLane)) {
    uint64_t a = state, b = 0, c = 0;
    for (size_t at = 0; at < kLane; at += 8) {
      a = _mm_crc32_u64(a, word_at(&data[at]));
      b = _mm_crc32_u64(b, word_at(&data[kLane + at]));
      c = _mm_crc32_u64(c, word_at(&data[2 * kLane + at]));
    }
    const __m128i lanes = _mm_set_epi64x(int64_t(b), int64_t(a));
    const __m128i movers = _mm_set_epi64x(kOneLane, kTwoLanes);
    const __m128i moved =
        _mm_clmulepi64_si128(lanes, movers, 0x00) ^ _mm_clmulepi64_si128(lanes, movers, 0x11);
    state = uint32_t(c ^ _mm_crc32_u64(0, uint64_t(_mm_cvtsi128_si64(moved))));
  }
  return by_one_lane(state, data);
}

#define ISOF_WIDE __attribute__((target("sse4.2,avx512f,vpclmulqdq")))

// Moves each 128-bit quarter `kBytes` further along the message and adds it to `onto`.
template <size_t kBytes>
ISOF_WIDE __m512i fold(__m512i value, __m512i onto) {
  constexpr int64_t kLow = mover(8 * kBytes + 64), kHigh = mover(8 * kBytes);
  const __m512i movers = _mm512_set4_epi64(kHigh, kLow, kHigh, kLow);
  return _mm512_clmulepi64_epi128(value, movers, 0x00) ^
         _mm512_clmulepi64_epi128(value, movers, 0x11) ^ onto;
}

// `load(at)` gives the 64 bytes at that offset. `bytes` is a multiple of 64, from 256 up.
template <class Load>
ISOF_WIDE uint32_t fold_lines(uint32_t state, size_t bytes, Load load) {
  __m512i a = load(0) ^ _mm512_maskz_set1_epi32(1, int(state));
  __m512i b = load(64), c = load(128), d = load(192);
  size_t at = 256;
  for (; at + 256 <= bytes; at += 256) {
    a = fold<256>(a, load(at));
    b = fold<256>(b, load(at + 64));
    c = fold<256>(c, load(at + 128));
    d = fold<256>(d, load(at + 192));
  }
  a = fold<192>(a, fold<128>(b, fold<64>(c, d)));
  for (; at < bytes; at += 64) a = fold<64>(a, load(at));
  uint8_t rest[64];
  _mm512_storeu_si512(rest, a);
  return by_one_lane(0, rest);
}

ISOF_WIDE uint32_t by_folding(uint32_t state, Bytes data) {
  if (data.size() < 256) return by_one_lane(state, data);
  const size_t lines = data.size() / 64 * 64;
  state =
      fold_lines(state, lines, [&](size_t at) ISOF_WIDE { return _mm512_loadu_si512(&data[at]); });
  return by_one_lane(state, data.subspan(lines));
}

// The arithmetic runs while the source, which is rarely in the cache, is on its way.
ISOF_WIDE uint32_t copy_by_folding(uint32_t state, Bytes data, uint8_t* target) {
  if (data.size() < 256) return copy_then<by_one_lane>(state, data, target);
  const size_t lines = data.size() / 64 * 64;
  state = fold_lines(state, lines, [source = data.data(), target](size_t at) ISOF_WIDE {
    prefetch(source + at + 4096, 1);
    const __m512i line = _mm512_loadu_si512(source + at);
    _mm512_storeu_si512(target + at, line);
    return line;
  });
  return lines == data.size() ? state
                              : copy_then<by_one_lane>(state, data.subspan(lines), target + lines);
}

#endif

}  // namespace

std::span<const Crc32cMethod> crc32c_methods() {
  static const std::vector<Crc32cMethod> methods = [] {
    std::vector<Crc32cMethod> found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq")) {
      found.push_back({"vpclmulqdq", by_folding, copy_by_folding});
    }
    if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul")) {
      found.push_back({"sse4.2", by_three_lanes, copy_then<by_three_lanes>});
    }
#endif
    found.push_back({"table", by_table, copy_then<by_table>});
    return found;
  }();
  return methods;
}

uint32_t crc32c(uint32_t state, Bytes data) {
  static const auto fastest = crc32c_methods().front().run;
  return fastest(state, data);
}

uint32_t copy_with_crc32c(uint32_t state, Bytes data, uint8_t* target) {
  static const auto fastest = crc32c_methods().front().copy;
  return fastest(state, data, target);
}

}  // namespace isof
