#pragma once

#include <vector>

#include "protocol/datagram.hpp"

namespace isof::sim {

// An outbox that only keeps what it is given.
struct Recorder final : Outbox {
  uint8_t* append(const Path&, size_t bytes) override {
    return datagrams.emplace_back(bytes).data();
  }

  std::vector<std::vector<uint8_t>> datagrams;
};

}  // namespace isof::sim
