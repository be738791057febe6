#include "node/control_block.hpp"

#include <utility>

namespace isof {
namespace {

constexpr uint32_t kDoneAndReadyInterrupts = 0b11;

}  // namespace

uint32_t ControlBlock::read(uint32_t offset) {
  switch (offset) {
    case KernelRegister::kControl:
      return (is_started_ ? ControlBit::kStart : ControlBit::kIdle) |
             (std::exchange(is_done_, false) ? ControlBit::kDone : 0) |
             (std::exchange(is_ready_, false) ? ControlBit::kReady : 0) |
             (restarts_ ? ControlBit::kAutoRestart : 0);
    case KernelRegister::kGlobalInterruptEnable:
      return interrupts_enabled_;
    case KernelRegister::kInterruptEnable:
      return interrupt_enable_;
    case KernelRegister::kInterruptStatus:
      return interrupt_status_;
    default:
      return words[offset / 4];
  }
}

void ControlBlock::write(uint32_t offset, uint32_t value) {
  switch (offset) {
    case KernelRegister::kControl:
      is_started_ |= (value & ControlBit::kStart) != 0;
      restarts_ = value & ControlBit::kAutoRestart;
      break;
    case KernelRegister::kGlobalInterruptEnable:
      interrupts_enabled_ = value & 1;
      break;
    case KernelRegister::kInterruptEnable:
      interrupt_enable_ = value & kDoneAndReadyInterrupts;
      break;
    case KernelRegister::kInterruptStatus:
      interrupt_status_ ^= value & kDoneAndReadyInterrupts;
      break;
    default:
      words[offset / 4] = value;
  }
}

void ControlBlock::finish() {
  is_started_ = restarts_;
  is_done_ = is_ready_ = true;
  interrupt_status_ |= interrupt_enable_;
}

}  // namespace isof
