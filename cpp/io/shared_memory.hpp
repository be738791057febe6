// Zeroed memory that another process can map. Its size is sealed, so no holder can make ours fault.
#pragma once

#include "io/descriptor.hpp"
#include "wire/bits.hpp"

namespace isof {

class SharedMemory {
 public:
  explicit SharedMemory(size_t bytes);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  int fd() const { return fd_.get(); }
  MutableBytes bytes() const { return bytes_; }

 private:
  Descriptor fd_;
  MutableBytes bytes_;
};

}  // namespace isof
