// Memory that a failed run or copy should have filled. Whoever reads it, without knowing of the
// failure, would take stale bytes for a result.
#pragma once

#include "protocol/operation.hpp"

namespace isof {

class Spoilage {
 public:
  struct Cause {
    OperationId operation;
    Failure failure;
    OperationId known_from = kNoOperation;  // As in Operation.
  };

  void add(const Request& failed, const Cause& cause);
  void merge(const Spoilage& other);
  void forget(OperationId cause);

  // Takes the next request in order. If it would read spoiled memory, returns why, and its own
  // outputs are spoiled too. Otherwise, what it overwrites is sound again.
  std::optional<Cause> screen(const Request& request);

 private:
  struct Entry {
    Range range;
    Cause cause;
  };

  void remove(const Range& range);

  std::vector<Entry> entries_;
};

}  // namespace isof
