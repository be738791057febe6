// Opens a port towards a node and runs the handshake on it.
#pragma once

#include <memory>

#include "io/port.hpp"
#include "io/system.hpp"
#include "protocol/dialer.hpp"

namespace isof {

// Called every few hundredths of a second during a wait. It throws to end the wait.
using InterruptCheck = std::function<void()>;
inline constexpr Duration kInterruptCheckInterval = 50ms;

struct DialOptions {
  std::string name;  // How messages name the node.
  std::vector<Path>
      paths;  // The handshake takes the first; the others are for when it fails later.
  std::optional<Key> key;
  Mode mode = Mode::kSealed;
  Protocol protocol = Protocol::kIrdma;
  Credential credential = Credential::kNodeKey;
  uint32_t slot = kAnySlot;
  // See Dialer::Settings.
  uint64_t node = 0, boot = 0;
  uint32_t epoch = 0;
  bool is_visitor = false;
  uint32_t rule = 0;
};

// A port to one node, after the handshake or, without a key, after discovery.
class Line {
 public:
  Line(const DialOptions& options, const InterruptCheck& check);

  Port& port() { return *port_; }
  const Path& path() const { return paths_[current_]; }
  const Dialer& dialer() const { return dialer_; }
  size_t mtu() const { return dialer_.datagram_bytes() + header_bytes_; }
  Failure named(const Failure& failure) const;

  // Moves to a new socket, and so to a new source address and port, towards the node's next
  // address. Stays if there is no route there.
  void try_next_path();

  // Gives up the socket and its buffers. From now on nothing is sent or received.
  void hang_up();

 private:
  Dialer::Settings open_first_port(const DialOptions& options);
  void shake_hands(const InterruptCheck& check);

  std::string name_;
  std::vector<Path> paths_;
  size_t current_ = 0, tried_ = 0;
  std::unique_ptr<Port> port_;
  size_t header_bytes_ = 0;
  Dialer dialer_;
};

}  // namespace isof
