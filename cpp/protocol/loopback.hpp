// Keeps what a node sends to itself, for copies between its own slots. No switch would send a
// frame back to where it came from.
#pragma once

#include <utility>
#include <vector>

#include "protocol/datagram.hpp"

namespace isof {

inline constexpr Path kLoopbackPath{.interface = UINT32_MAX};

class Loopback final : public Outbox {
 public:
  using Datagrams = std::vector<std::vector<uint8_t>>;

  Loopback(Datagrams& kept, Outbox& others) : kept_(kept), others_(others) {}

  uint8_t* append(const Path& path, size_t bytes) override {
    return path == kLoopbackPath ? kept_.emplace_back(bytes).data() : others_.append(path, bytes);
  }

 private:
  Datagrams& kept_;
  Outbox& others_;
};

}  // namespace isof
