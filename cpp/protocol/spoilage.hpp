// Memory that a failed run or copy should have filled. Whoever reads it, without knowing of the
// failure, would take stale bytes for a result.
#pragma once

#include "protocol/operation.hpp"

namespace isof {

class Spoilage {
 public:
  struct Cause {
    OperationId operation;  // The one that should have filled the memory.
    Failure failure;
  };

  void add(const Request& failed, const Cause& cause);
  void merge(const Spoilage& other);
  void forget(OperationId cause);

  // Takes the next operation in order. If it would read spoiled memory, returns why, and its own
  // outputs are spoiled too. Otherwise, what it overwrites is sound again.
  std::optional<Cause> screen(const Operation& operation);

 private:
  struct Entry {
    Range range;
    Cause cause;
  };

  void put(const Entry& entry);
  void remove(const Range& range);

  std::vector<Entry> entries_;
};

}  // namespace isof
