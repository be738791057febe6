// What the peer programs share: their clock, test data and addresses.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>

using Clock = std::chrono::steady_clock;

inline void Require(bool ok, const char* what) {
  if (ok) return;
  std::fprintf(stderr, "%s: %s failed (last system error: %s)\n", program_invocation_short_name,
               what, std::strerror(errno));
  std::exit(1);
}

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Advised to use huge pages, as NumPy does for large arrays, and then touched.
inline std::span<uint64_t> WarmBuffer(size_t size_bytes) {
  void* data =
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(data != MAP_FAILED, "mmap");
  madvise(data, size_bytes, MADV_HUGEPAGE);
  std::memset(data, 0xff, size_bytes);
  return {static_cast<uint64_t*>(data), size_bytes / sizeof(uint64_t)};
}

// No two words of a transfer are equal, and every byte differs from the transfer before.
inline uint64_t Pattern(size_t index, uint8_t generation) {
  return (index * 0x9e3779b97f4a7c15) ^ (generation * uint64_t{0x0101010101010101});
}

inline void FillWithPattern(std::span<uint64_t> words, uint8_t generation) {
  for (size_t i = 0; i < words.size(); ++i) words[i] = Pattern(i, generation);
}

inline bool HoldsPattern(std::span<const uint64_t> words, uint8_t generation) {
  uint64_t wrong = 0;
  for (size_t i = 0; i < words.size(); ++i) wrong |= words[i] ^ Pattern(i, generation);
  return wrong == 0;
}

inline sockaddr_in ParseAddress(const std::string& host, const std::string& port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  Require(inet_pton(AF_INET, host.c_str(), &address.sin_addr) == 1, "reading HOST");
  address.sin_port = htons(std::stoi(port));
  return address;
}

inline void Announce(const sockaddr_in& address) {
  std::printf("listening on %s:%u\n", inet_ntoa(address.sin_addr), ntohs(address.sin_port));
  std::fflush(stdout);
}
