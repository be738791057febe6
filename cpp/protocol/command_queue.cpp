#include "protocol/command_queue.hpp"

#include <algorithm>

namespace isof {

void CommandQueue::release(uint32_t replied) {
  const uint64_t until = widen<24>(replied, replied_);
  if (until > executed_) return;
  for (; replied_ < until; ++replied_) at(replied_).present = false;
}

CommandQueue::Entry* CommandQueue::admit(const Frame& frame, uint64_t writes_before) {
  const auto header = frame.header<Command>();
  const uint64_t msn = widen<24>(header.msn, replied_);
  if (msn - replied_ >= entries_.size()) return nullptr;
  Entry& entry = at(msn);
  if (!entry.present) {
    entry.present = true;
    entry.header = header;
    entry.writes_before = writes_before;
    entry.steps.clear();
    for (size_t at = 0; at < frame.payload.size(); at += Step::kBytes) {
      entry.steps.push_back(Step::load(&frame.payload[at]));
    }
    entry.steps_done = 0;
    entry.values.clear();
    entry.syndrome = Syndrome::kPending;
    entry.silent = 0;
    entry.posted = !frame.bth.reply_wanted;
    entry.told_pending = false;
  }
  entry.echo = uint32_t(frame.number);
  return &entry;
}

bool CommandQueue::abort_is_queued() {
  for (uint64_t msn = executed_ + 1; msn < replied_ + entries_.size(); ++msn) {
    if (at(msn).present && at(msn).header.abort) return true;
  }
  return false;
}

Syndrome CommandQueue::run_steps(Entry& entry, Slot& slot) {
  for (; entry.steps_done < entry.steps.size(); ++entry.steps_done) {
    const Step& step = entry.steps[entry.steps_done];
    uint32_t value = 0;
    Syndrome syndrome = Syndrome::kBadRegister;
    if (step.offset % 4 == 0) {
      if (step.kind == StepKind::kRead) syndrome = slot.read_register(step.offset, value);
      if (step.kind == StepKind::kWrite) syndrome = slot.write_register(step.offset, step.value);
    }
    if (syndrome != Syndrome::kOk) return syndrome;
    if (step.kind == StepKind::kRead) {
      entry.values.resize(entry.values.size() + sizeof value);
      store_word(&entry.values[entry.values.size() - sizeof value], value);
    }
  }
  return Syndrome::kOk;
}

CommandQueue::Entry* CommandQueue::execute_next(Slot& slot, uint64_t writes_placed) {
  if (executed_ - replied_ == entries_.size()) return nullptr;
  Entry& entry = at(executed_);
  if (!entry.present || entry.writes_before > writes_placed) return nullptr;
  if (entry.header.after_run && entry.steps_done == 0 && slot.run_in_progress()) {
    if (!abort_is_queued()) return nullptr;
    entry.syndrome = Syndrome::kAborted;
  } else {
    entry.syndrome = run_steps(entry, slot);
    if (entry.syndrome == Syndrome::kPending) return nullptr;
  }
  entry.silent = silent_;
  const bool silent = entry.posted && entry.syndrome == Syndrome::kOk && entry.values.empty();
  silent_ = silent ? std::min(silent_ + 1, 255u) : 0;
  ++executed_;
  return &entry;
}

}  // namespace isof
