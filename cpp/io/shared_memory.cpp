#include "io/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace isof {

SharedMemory::SharedMemory(size_t bytes)
    : fd_(checked(memfd_create("isof-slot", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create")) {
  checked(ftruncate(fd(), off_t(bytes)), "ftruncate");
  checked(fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
  checked(start == MAP_FAILED ? -1 : 0, "mmap");
  bytes_ = {static_cast<uint8_t*>(start), bytes};
  madvise(start, bytes, MADV_HUGEPAGE);
  madvise(start, bytes, MADV_DONTDUMP);
}

SharedMemory::~SharedMemory() { munmap(bytes_.data(), bytes_.size()); }

}  // namespace isof
