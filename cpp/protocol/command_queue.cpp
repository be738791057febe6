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
    entry.told_pending = entry.has_started = false;
    entry.is_sealed = frame.bth.sealed;
  }
  if (entry.is_sealed && !frame.bth.sealed) return nullptr;
  entry.header.withdrawn |= header.withdrawn;
  entry.echo = uint32_t(frame.number);
  return &entry;
}

bool CommandQueue::chain_has_failed(const Slot& slot) const {
  const Signals signals = slot.signals();
  return chained_command_failed_ ||
         (signals.runs_ended != runs_before_chain_ && signals.run_fault != Fault::kNone);
}

Syndrome CommandQueue::run_steps(Entry& entry, Slot& slot) {
  for (; entry.steps_done < entry.steps.size(); ++entry.steps_done) {
    const Step& step = entry.steps[entry.steps_done];
    uint32_t value = 0;
    Syndrome syndrome = Syndrome::kBadRegister;
    if (needs_seal(step) && !entry.is_sealed) return Syndrome::kNeedsSeal;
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

Syndrome CommandQueue::try_to_run(Entry& entry, Slot& slot) {
  const Command& header = entry.header;
  if (entry.has_started) {
    if (header.withdrawn && slot.abandon_step()) return Syndrome::kWithdrawn;
    return run_steps(entry, slot);
  }
  if (header.chained && header.fresh) {
    chained_command_failed_ = false;
    runs_before_chain_ = slot.signals().runs_ended;
  }
  if (header.withdrawn) return Syndrome::kWithdrawn;
  if (header.after_run && slot.run_in_progress()) return Syndrome::kPending;
  if (header.chained && chain_has_failed(slot)) return Syndrome::kSkipped;
  entry.has_started = true;
  return run_steps(entry, slot);
}

CommandQueue::Entry* CommandQueue::execute_next(Slot& slot, uint64_t writes_placed) {
  if (executed_ - replied_ == entries_.size()) return nullptr;
  Entry& entry = at(executed_);
  if (!entry.present || entry.writes_before > writes_placed) return nullptr;
  entry.syndrome = try_to_run(entry, slot);
  if (entry.syndrome == Syndrome::kPending) return nullptr;
  if (entry.syndrome != Syndrome::kOk && entry.header.chained) {
    chained_command_failed_ = true;
    entry.values.clear();
    if (const std::optional<Route> culprit = slot.culprit(); culprit && entry.has_started) {
      entry.values.resize(Route::kBytes);
      culprit->store(entry.values.data());
    }
  }
  entry.silent = silent_;
  const bool silent = entry.posted && entry.syndrome == Syndrome::kOk && entry.values.empty();
  silent_ = silent ? std::min(silent_ + 1, 255u) : 0;
  ++executed_;
  return &entry;
}

}  // namespace isof
