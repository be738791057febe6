#include "io/shared_memory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace isof {
namespace {

constexpr size_t kHugePage = 2 << 20;

// Linux 6.1 and later; older C libraries lack the name.
constexpr int kMadviseCollapse = 25;

uint8_t* checked_map(void* start, size_t bytes, int protection, int flags, int fd) {
  void* const mapped = mmap(start, bytes, protection, flags, fd, 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "mmap");
  return static_cast<uint8_t*>(mapped);
}

}  // namespace

SharedMemory::SharedMemory(size_t bytes)
    : fd_(checked(memfd_create("isof-slot", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create")) {
  checked(ftruncate(fd(), off_t(bytes)), "ftruncate");
  checked(fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  map(fd(), bytes);
}

SharedMemory::SharedMemory(int fd, size_t bytes) {
  struct stat status{};
  const bool cannot_shrink = checked(fcntl(fd, F_GET_SEALS), "fcntl") & F_SEAL_SHRINK;
  checked(fstat(fd, &status), "fstat");
  if (!cannot_shrink || size_t(status.st_size) < bytes) {
    throw std::system_error(std::make_error_code(std::errc::invalid_argument));
  }
  map(fd, bytes);
}

void SharedMemory::map(int fd, size_t bytes) {
  // Huge pages need an aligned address, so a larger range is reserved and then trimmed.
  const size_t length = bytes + -bytes % size_t(getpagesize());
  uint8_t* const reserved =
      checked_map(nullptr, length + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const size_t lead = -uintptr_t(reserved) % kHugePage;
  bytes_ = {
      checked_map(reserved + lead, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd),
      bytes};
  munmap(reserved, lead);
  munmap(reserved + lead + length, kHugePage - lead);
  madvise(bytes_.data(), bytes, MADV_DONTDUMP);
  madvise(bytes_.data(), bytes, MADV_DONTFORK);
  asked_for_huge_page_.resize(bytes / kHugePage);
}

SharedMemory::~SharedMemory() { munmap(bytes_.data(), bytes_.size()); }

bool SharedMemory::is_lent() const {
  return flock(fd(), LOCK_EX | LOCK_NB) != 0 || flock(fd(), LOCK_UN) != 0;
}

void SharedMemory::discard() { madvise(bytes_.data(), size(), MADV_REMOVE); }

uint8_t* SharedMemory::locate(const Range& range, bool is_bulk) {
  if (!range.fits_in(size())) return nullptr;
  for (size_t page = range.address / kHugePage;
       is_bulk && page * kHugePage < range.end() && page < asked_for_huge_page_.size(); ++page) {
    if (asked_for_huge_page_[page]) continue;
    asked_for_huge_page_[page] = true;
    // Linux collapses only what has at least one page.
    static_cast<void>(*static_cast<volatile uint8_t*>(&bytes_[page * kHugePage]));
    madvise(&bytes_[page * kHugePage], kHugePage, kMadviseCollapse);
  }
  return bytes_.data() + range.address;
}

}  // namespace isof
