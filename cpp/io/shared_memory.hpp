// Zeroed memory that another process can map. Its size is sealed, so no holder can make ours fault.
#pragma once

#include <vector>

#include "io/descriptor.hpp"
#include "protocol/range.hpp"
#include "wire/bits.hpp"

namespace isof {

class SharedMemory {
 public:
  explicit SharedMemory(size_t bytes);

  // Maps the first bytes of another process's. Throws std::system_error unless they are all there.
  SharedMemory(int fd, size_t bytes);

  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  // Only for memory that was made here.
  int fd() const { return fd_.get(); }

  // Null if the range lies outside. For a bulk transfer it first asks for huge pages there, which
  // Linux doesn't give to shared memory by default, and which halve the cost of the first touch.
  uint8_t* locate(const Range& range, bool is_bulk);

  // Whether a description of it with a shared lock is still open or mapped, in any process.
  bool is_lent() const;

  // Frees the pages, in every mapping.
  void discard();

  size_t size() const { return bytes_.size(); }

 private:
  void map(int fd, size_t bytes);

  Descriptor fd_;
  MutableBytes bytes_;
  std::vector<bool> asked_for_huge_page_;
};

}  // namespace isof
