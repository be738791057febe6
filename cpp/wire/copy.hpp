// Copies for payloads, which pass between a packet in the cache and memory that usually isn't.
#pragma once

#include "wire/bits.hpp"

namespace isof {

// Writes around the cache, which spares reading the target first. Call `finish_streaming` before
// another thread may look at the target.
void copy_streaming(uint8_t* target, Bytes source);
void finish_streaming();

// Starts loading memory that will be needed soon. It need not be mapped.
inline void prefetch(const uint8_t* start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(start) + at), 0, 2);
  }
}

}  // namespace isof
