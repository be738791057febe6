#pragma once

#include "wire/bits.hpp"

namespace isof {

// Runs the CRC32C register over `data`. The caller chooses its first value and inverts the last.
uint32_t crc32c(uint32_t state, Bytes data);

// The CRC is that of the copy, even if another process is changing the source.
uint32_t copy_with_crc32c(uint32_t state, Bytes data, uint8_t* target);

struct Crc32cMethod {
  const char* name;
  uint32_t (*run)(uint32_t state, Bytes data);
  uint32_t (*copy)(uint32_t state, Bytes data, uint8_t* target);
};

// Those that this processor can run, fastest first.
std::span<const Crc32cMethod> crc32c_methods();

}  // namespace isof
