#pragma once

#include <cstdint>

namespace isof {

struct Range {
  uint64_t address = 0;
  uint64_t bytes = 0;

  uint64_t end() const { return address + bytes; }

  // Safe for any values that a peer may send.
  bool fits_in(uint64_t size) const { return address <= size && bytes <= size - address; }

  bool overlaps(const Range& other) const {
    return bytes > 0 && other.bytes > 0 && address < other.end() && other.address < end();
  }
};

}  // namespace isof
