// What a host asks of a device, and how far each request has got.
#pragma once

#include <optional>
#include <vector>

#include "protocol/failure.hpp"
#include "wire/layout.hpp"

namespace isof {

using OperationId = uint64_t;

struct Range {
  uint64_t address = 0;
  uint64_t bytes = 0;

  bool overlaps(const Range& other) const {
    return bytes > 0 && other.bytes > 0 && address < other.address + other.bytes &&
           other.address < address + bytes;
  }
};

struct Request {
  enum class Kind {
    kWrite,
    kRead,
    kCommand,
    kPost,         // A command that asks for no reply.
    kRun,          // Takes the steps once the kernel is free, starts it, and waits for its end.
    kReconfigure,  // A load or reset, after the runs before it.
    kAbort,        // A reset that overtakes the queue and ends the runs before it.
    kInterrupt,    // Waits for the next interrupt that nobody has waited for.
  };

  Kind kind;
  Region region = Region::kMemory;
  Range range;
  uint8_t* host = nullptr;  // The caller's until the operation is complete or cancelled.
  std::vector<Step> steps;
  std::vector<Range> buffers;  // The memory that a run may touch.

  bool is_transfer() const { return kind == Kind::kWrite || kind == Kind::kRead; }
};

struct Completion {
  OperationId id;
  std::vector<uint32_t> values;  // What the steps read.
  std::optional<Failure> failure;
};

struct Operation {
  OperationId id;
  Request request;
  bool begun = false;
  bool abandoned = false;  // It only holds its place in the order now.
  uint64_t issued_bytes = 0;
  size_t packets_pending = 0;
  uint64_t msn = 0;
  Syndrome syndrome = Syndrome::kPending;
  size_t steps_done = 0;
  std::vector<uint32_t> values;

  uint64_t unissued_bytes() const { return request.range.bytes - issued_bytes; }
};

}  // namespace isof
