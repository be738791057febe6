// A kernel's registers as Vitis lays them out, with the ap_ctrl_hs handshake.
#pragma once

#include <array>

#include "isof/kernel.h"
#include "wire/layout.hpp"

namespace isof {

class ControlBlock {
 public:
  static constexpr uint32_t kBytes = 4 * ISOF_REGISTER_WORDS;

  uint32_t read(uint32_t offset);
  void write(uint32_t offset, uint32_t value);

  // ap_start: the kernel should run, or is running.
  bool is_started() const { return is_started_; }
  void start() { is_started_ = true; }

  // The kernel's run has ended, with ap_done and the interrupt.
  void finish();

  // The shell has taken ap_done and the interrupt of a run that it started.
  void finish_acknowledged() { is_started_ = is_done_ = is_ready_ = false; }

  bool interrupt_line() const { return interrupts_enabled_ && interrupt_status_ != 0; }

  // Indexed by offset / 4. The first four are unused.
  std::array<uint32_t, ISOF_REGISTER_WORDS> words{};

 private:
  bool is_started_ = false, is_done_ = false, is_ready_ = false, restarts_ = false;
  bool interrupts_enabled_ = false;
  uint32_t interrupt_enable_ = 0, interrupt_status_ = 0;
};

}  // namespace isof
