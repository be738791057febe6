#pragma once

#include "wire/bits.hpp"

namespace isof {

// Runs the CRC32C register over `data`. The caller chooses its first value and inverts the last.
uint32_t crc32c(uint32_t state, Bytes data);

struct Crc32cMethod {
  const char* name;
  uint32_t (*run)(uint32_t state, Bytes data);
};

// Those that this processor can run, fastest first.
std::span<const Crc32cMethod> crc32c_methods();

}  // namespace isof
