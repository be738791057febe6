// What the node's engine needs from a slot, whatever the slot holds.
#pragma once

#include "wire/layout.hpp"

namespace isof {

enum class Access { kRead, kWrite };

// All that an event tells the host. The counts are cumulative over the lease.
struct Signals {
  uint32_t runs_ended = 0;
  uint32_t interrupts = 0;
  Fault run_fault = Fault::kNone;   // How the latest run ended.
  Fault slot_fault = Fault::kNone;  // Stays until a reset or a load.

  bool operator==(const Signals&) const = default;
};

class Slot {
 public:
  enum class State { kFree, kLeased, kScrubbing };

  virtual ~Slot() = default;

  virtual State state() const = 0;
  virtual void begin_lease() = 0;
  virtual void end_lease() = 0;

  // Empty if the region doesn't allow the access.
  virtual MutableBytes region(Region region, Access access) = 0;

  // After kPending, the engine repeats the same step until it gives something else.
  virtual Syndrome read_register(uint32_t offset, uint32_t& value) = 0;
  virtual Syndrome write_register(uint32_t offset, uint32_t value) = 0;

  virtual bool run_in_progress() const = 0;
  virtual Signals signals() const = 0;
};

}  // namespace isof
