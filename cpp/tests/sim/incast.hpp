// Several hosts that each move bulk data to or from a slot of one node.
#pragma once

#include "tests/sim/peers.hpp"

namespace isof::sim {

class Incast {
 public:
  // The node has one slot more than there are hosts.
  Incast(Network& network, size_t host_count, size_t bytes_each);

  // Runs one transfer on every host at once, checks its bytes, and returns each one's duration.
  std::vector<Duration> transfer_all(Request::Kind kind);

  // Packets sent again, as a share of those that the transfers needed.
  double resent_share() const;

  Node node;
  std::deque<Host> hosts;

 private:
  Network& network_;
  size_t bytes_each_, bytes_moved_ = 0;
};

inline double gbps(size_t bytes, Duration time) { return 8 * double(bytes) / double(time.count()); }

}  // namespace isof::sim
