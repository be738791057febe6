// The little that the C++ tests need: named cases and checks that say where they failed.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace isof::test {

bool add_case(const char* name, void (*body)());

// Runs `body` for the seeds from 1 to `count`, or to ISOF_SEEDS, and names the one that fails.
void for_seeds(uint64_t count, void (*body)(uint64_t seed));

}  // namespace isof::test

#define TEST(name)                                                    \
  static void name();                                                 \
  static const bool name##_added = isof::test::add_case(#name, name); \
  static void name()

#define CHECK(...)                                                                         \
  do {                                                                                     \
    if (!(__VA_ARGS__)) {                                                                  \
      throw std::logic_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #__VA_ARGS__); \
    }                                                                                      \
  } while (false)
