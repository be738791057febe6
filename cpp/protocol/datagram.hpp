// What an engine and its driver hand each other. The engines own no socket and no clock.
#pragma once

#include <chrono>

#include "wire/bits.hpp"

namespace isof {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Time = Duration;  // Since an origin that the driver chooses.
inline constexpr Time kNever = Time::max();

// Engines only copy and compare paths.
struct Path {
  Block remote{};
  Block local{};
  uint32_t interface = 0;
  uint32_t port = 0;  // 0 on raw Ethernet, where `remote` starts with a MAC address.
  // If set, `remote` is only the next hop towards the node with this virtual id.
  uint32_t routed_to = 0;
  uint32_t hop_limit = 0;  // 0 for the default.

  Path next_hop() const { return {remote, local, interface, port}; }
  bool operator==(const Path& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
};

struct Datagram {
  MutableBytes bytes;  // Decrypted in place.
  const Path& path;
  Time arrived;  // At the host, which may be well before the engine sees it.
  bool ecn_marked = false;
};

class Outbox {
 public:
  // Room for one datagram, which the caller fills before it asks for the next.
  virtual uint8_t* append(const Path& path, size_t bytes) = 0;

 protected:
  ~Outbox() = default;
};

}  // namespace isof
