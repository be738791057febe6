// A node's commands for one connection: run once and in order, with each outcome kept until the
// host has it.
#pragma once

#include <vector>

#include "protocol/slot.hpp"
#include "wire/frame.hpp"

namespace isof {

class CommandQueue {
 public:
  struct Entry {
    bool present = false;
    Command header;
    uint64_t writes_before = 0;  // The PSN up to which writes must have been placed.
    std::vector<Step> steps;
    size_t steps_done = 0;
    std::vector<uint8_t> values;  // The reply's payload.
    Syndrome syndrome = Syndrome::kPending;
    uint32_t silent = 0;  // How many commands just before it succeeded and asked for no reply.
    bool is_sealed = false;
    bool has_started = false;
    bool posted = false;
    bool told_pending = false;
    uint32_t echo = 0;
  };

  CommandQueue(uint64_t first, size_t capacity)
      : entries_(capacity), replied_(first), executed_(first) {}

  // Frees the outcomes that the host says it has.
  void release(uint32_t replied);

  // The command's entry, new or repeated; null if it lies outside the window.
  Entry* admit(const Frame& frame, uint64_t writes_before);

  // Runs the next command as far as it can go, and returns it if it is finished.
  Entry* execute_next(Slot& slot, uint64_t writes_placed);

  // Whether a chained command or its run has failed since the latest fresh one.
  bool chain_has_failed(const Slot& slot) const;

  uint64_t executed() const { return executed_; }

 private:
  Entry& at(uint64_t msn) { return entries_[msn % entries_.size()]; }
  Syndrome try_to_run(Entry& entry, Slot& slot);
  static Syndrome run_steps(Entry& entry, Slot& slot);

  std::vector<Entry> entries_;
  uint64_t replied_, executed_;
  uint32_t silent_ = 0;
  bool chained_command_failed_ = false;
  uint32_t runs_before_chain_ = 0;
};

}  // namespace isof
