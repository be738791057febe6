// Nodes with one lease each, and copies between them.
#pragma once

#include "tests/sim/peers.hpp"

namespace isof::sim {

class Cluster {
 public:
  static constexpr size_t kMemoryBytes = 1 << 16;

  struct Copy {
    size_t from, to;
    OperationId send, receive;
  };

  // Node `i` has the port and virtual id `i + 1`. In a line, only neighbours talk directly.
  enum class Shape { kDirect, kLine };
  Cluster(uint64_t seed, size_t size, Shape shape, const Dialer::Settings& settings = {});

  static uint32_t id(size_t node) { return uint32_t(node + 1); }
  static Route route(size_t to, size_t via) {
    return {.destination_id = id(to), .via_id = id(via), .port = id(via)};
  }
  std::vector<uint8_t>& memory(size_t node) { return nodes[node]->slots[0].memory; }
  Requester& requester(size_t node) { return *hosts[node].requester; }

  // What a send to this node needs, under a new grant or, for the same range, an earlier one.
  Transfer grant(size_t from, size_t to, const Range& range);
  Copy copy(size_t from, uint64_t start, size_t to, const Range& range);

  Network network;
  std::deque<std::optional<Node>> nodes;
  std::deque<Host> hosts;

 private:
  uint32_t serial_ = 0;
};

}  // namespace isof::sim
