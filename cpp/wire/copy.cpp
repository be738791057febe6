#include "wire/copy.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace isof {

#if defined(__x86_64__)

namespace {

constexpr size_t kLine = 64;

__attribute__((target("avx512f"))) void stream_wide(uint8_t* to, const uint8_t* from,
                                                    size_t bytes) {
  for (size_t at = 0; at < bytes; at += kLine) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + at), _mm512_loadu_si512(from + at));
  }
}

void stream_narrow(uint8_t* to, const uint8_t* from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
}

}  // namespace

void copy_streaming(uint8_t* target, Bytes source) {
  static const auto stream_lines = __builtin_cpu_supports("avx512f") ? stream_wide : stream_narrow;
  const size_t head = std::min(-uintptr_t(target) % kLine, source.size());
  const size_t lines_end = head + (source.size() - head) / kLine * kLine;
  // NumPy's arrays start 16 bytes into a line. The next packet completes the line that this one
  // leaves open, so streaming the ends too saves a read of it.
  const bool ends_stream = (uintptr_t(target) | source.size()) % sizeof(__m128i) == 0;
  const auto copy_end = [&](size_t from, size_t to) {
    if (ends_stream) return stream_narrow(target + from, source.data() + from, to - from);
    std::memcpy(target + from, source.data() + from, to - from);
  };
  copy_end(0, head);
  stream_lines(target + head, source.data() + head, lines_end - head);
  copy_end(lines_end, source.size());
}

void finish_streaming() { _mm_sfence(); }

#else

void copy_streaming(uint8_t* target, Bytes source) { std::ranges::copy(source, target); }
void finish_streaming() {}

#endif

}  // namespace isof
