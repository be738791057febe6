#include "tests/check.hpp"

#include <iostream>
#include <map>

namespace isof::test {
namespace {

auto& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

}  // namespace

bool add_case(const char* name, void (*body)()) { return cases().emplace(name, body).second; }

void for_seeds(uint64_t count, void (*body)(uint64_t seed)) {
  if (const char* const seeds = std::getenv("ISOF_SEEDS")) count = std::stoull(seeds);
  for (uint64_t seed = 1; seed <= count; ++seed) {
    try {
      body(seed);
    } catch (const std::exception& error) {
      throw std::logic_error("seed " + std::to_string(seed) + ": " + error.what());
    }
  }
}

}  // namespace isof::test

// An argument selects the cases whose names contain it.
int main(int count, char** arguments) {
  int passed = 0, failed = 0;
  for (const auto& [name, body] : isof::test::cases()) {
    if (count > 1 && name.find(arguments[1]) == std::string::npos) continue;
    try {
      body();
      ++passed;
    } catch (const std::exception& error) {
      std::cout << name << " failed: " << error.what() << '\n';
      ++failed;
    }
  }
  std::cout << passed << " passed, " << failed << " failed\n";
  return failed > 0 || passed == 0;
}
