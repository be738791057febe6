// Big-endian bit fields, for the generated records in wire/layout.hpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace isof {

using Block = std::array<uint8_t, 16>;
using Bytes = std::span<const uint8_t>;
using MutableBytes = std::span<uint8_t>;

// The field's bits in `out` must be zero.
template <size_t kOffset, size_t kBits, class T>
void put_bits(uint8_t* out, const T& field) {
  if constexpr (kBits == 128) {
    std::memcpy(out + kOffset / 8, field.data(), field.size());
  } else {
    constexpr size_t kLast = (kOffset + kBits - 1) / 8;
    uint64_t value = static_cast<uint64_t>(field) & (~uint64_t{0} >> (64 - kBits));
    value <<= 8 * (kLast + 1) - kOffset - kBits;
#pragma GCC unroll 8
    for (size_t i = 0; i <= kLast - kOffset / 8; ++i) out[kLast - i] |= uint8_t(value >> (8 * i));
  }
}

template <size_t kOffset, size_t kBits, class T>
void get_bits(const uint8_t* in, T& field) {
  if constexpr (kBits == 128) {
    std::memcpy(field.data(), in + kOffset / 8, field.size());
  } else {
    constexpr size_t kLast = (kOffset + kBits - 1) / 8;
    uint64_t value = 0;
#pragma GCC unroll 8
    for (size_t i = kOffset / 8; i <= kLast; ++i) value = value << 8 | in[i];
    value >>= 8 * (kLast + 1) - kOffset - kBits;
    field = static_cast<T>(value & (~uint64_t{0} >> (64 - kBits)));
  }
}

template <class T>
void store_word(uint8_t* out, T value) {
  std::memset(out, 0, sizeof(T));
  put_bits<0, 8 * sizeof(T)>(out, value);
}

template <class T>
T load_word(const uint8_t* in) {
  T value;
  get_bits<0, 8 * sizeof(T)>(in, value);
  return value;
}

// The 64-bit count nearest to `reference` that ends in the given bits. Counts below zero wrap to
// huge ones, which no window contains.
template <size_t kBits>
constexpr uint64_t widen(uint32_t low_bits, uint64_t reference) {
  const auto distance = static_cast<int64_t>((low_bits - reference) << (64 - kBits));
  return reference + static_cast<uint64_t>(distance >> (64 - kBits));
}

}  // namespace isof
