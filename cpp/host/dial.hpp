// Runs the handshake on a socket.
#pragma once

#include "io/system.hpp"
#include "io/udp_port.hpp"
#include "protocol/dialer.hpp"

namespace isof {

// Called every few hundredths of a second during a wait. It throws to end the wait.
using InterruptCheck = std::function<void()>;
inline constexpr Duration kInterruptCheckInterval = 50ms;

struct DialOptions {
  std::string name;  // How messages name the node.
  std::string host;
  uint16_t port = kDefaultPort;
  std::optional<Key> key;
  Mode mode = Mode::kSealed;
  uint32_t slot = kAnySlot;
};

// A socket to one node, after the handshake or, without a key, after discovery.
struct Line {
  Line(const DialOptions& options, const InterruptCheck& check);
  Line(const Line&) = delete;

  Failure named(const Failure& failure) const;
  size_t mtu() const;

  std::string name;
  std::unique_ptr<UdpPort> port;
  Path path;
  Dialer dialer;
};

}  // namespace isof
