#include "protocol/schedule.hpp"

#include <algorithm>

#include "protocol/explain.hpp"

namespace isof {
namespace {

using Kind = Request::Kind;

// Bounds the search for conflicts.
constexpr size_t kMaxActive = 256;

bool touches(const Request& run, const Request& transfer) {
  return transfer.region == Region::kMemory &&
         std::ranges::any_of(run.buffers, [&](Range b) { return b.overlaps(transfer.range); });
}

bool reconfigures(const Request& request) {
  return request.kind == Kind::kReconfigure || request.kind == Kind::kAbort;
}

bool must_wait(const Request& later, const Request& earlier) {
  if (!later.is_transfer()) {
    // The node orders commands after writes and after each other, but it keeps no track of reads.
    // It reports only the latest run's fault, so no run may end before that report is here.
    return earlier.kind == Kind::kRead || (later.kind == Kind::kRun && reconfigures(earlier));
  }
  if (earlier.kind == Kind::kRun) return touches(earlier, later);
  if (!earlier.is_transfer()) return true;
  return (later.kind == Kind::kWrite || earlier.kind == Kind::kWrite) &&
         later.region == earlier.region && later.range.overlaps(earlier.range);
}

// Runs are numbered from 1, and the command that starts one reads its number last.
int32_t runs_ended_since(const Operation& run, const Signals& signals) {
  return int32_t(signals.runs_ended - run.values.back());
}

}  // namespace

OperationId Schedule::submit(Request request) {
  if (request.kind == Kind::kAbort) make_way_for_abort();
  Operations& list = request.kind == Kind::kAbort       ? urgent_
                     : request.kind == Kind::kInterrupt ? waiting_
                                                        : queued_;
  list.push_back({.id = next_id_, .request = std::move(request)});
  return next_id_++;
}

void Schedule::make_way_for_abort() {
  const Failure cause(Error::kCancelled, "the slot was reset before this operation began");
  for (auto at = queued_.begin(); at != queued_.end();) {
    if (at->request.is_transfer()) {
      ++at;
      continue;
    }
    if (at->request.kind == Kind::kRun) fail_readers(*at, cause);
    complete(*at, cause);
    at = queued_.erase(at);
  }
}

bool Schedule::may_begin(const Operation& operation) const {
  return active_.size() < kMaxActive &&
         std::ranges::none_of(
             active_,
             [&](const Operation& other) { return must_wait(operation.request, other.request); });
}

Operation* Schedule::head() {
  if (!urgent_.empty()) return &urgent_.front();
  if (queued_.empty()) return nullptr;
  Operation& first = queued_.front();
  return first.begun || may_begin(first) ? &first : nullptr;
}

void Schedule::advance() {
  Operations& from = urgent_.empty() ? queued_ : urgent_;
  active_.splice(active_.end(), from, from.begin());
}

bool Schedule::is_over(const Operation& operation, uint64_t replied) const {
  if (operation.request.is_transfer()) return operation.packets_pending == 0;
  if (operation.msn >= replied) return false;
  if (reconfigures(operation.request)) return signals_executed_ > operation.msn;
  return operation.request.kind != Kind::kRun || operation.syndrome != Syndrome::kOk ||
         runs_ended_since(operation, signals_) >= 0;
}

std::optional<Failure> Schedule::outcome(const Operation& operation) const {
  if (operation.request.is_transfer()) return std::nullopt;
  if (operation.syndrome != Syndrome::kOk) return explain(operation);
  if (operation.request.kind == Kind::kRun && runs_ended_since(operation, signals_) == 0 &&
      signals_.run_fault != Fault::kNone) {
    return explain(signals_.run_fault);
  }
  return std::nullopt;
}

void Schedule::sweep(uint64_t replied) {
  for (auto at = active_.begin(); at != active_.end();) {
    if (!is_over(*at, replied)) {
      ++at;
      continue;
    }
    std::optional<Failure> failure = outcome(*at);
    if (failure && at->request.kind == Kind::kRun && !at->abandoned) fail_readers(*at, *failure);
    // The old kernel's interrupts must not wake someone who waits for the new one.
    if (!failure && reconfigures(at->request)) interrupts_taken_ = signals_.interrupts;
    complete(*at, std::move(failure));
    at = active_.erase(at);
  }
  serve_waiting();
}

void Schedule::fail_readers(const Operation& run, const Failure& cause) {
  // They were queued for the run's result, and would get stale bytes instead.
  queued_.remove_if([&](Operation& operation) {
    if (operation.id < run.id || operation.request.kind != Kind::kRead ||
        !touches(run.request, operation.request)) {
      return false;
    }
    complete(operation, Failure(cause.code(), std::string("nothing was read, because the run "
                                                          "before the read failed: ") +
                                                  cause.what()));
    return true;
  });
}

void Schedule::serve_waiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (interrupts_taken_ != signals_.interrupts) {
      waiting_.front().values = {++interrupts_taken_};
      complete(waiting_.front(), std::nullopt);
    } else if (signals_.slot_fault != Fault::kNone) {
      complete(waiting_.front(), explain(signals_.slot_fault));
    } else {
      return;
    }
  }
}

void Schedule::take_signals(const Signals& signals, uint64_t executed) {
  signals_ = signals;
  signals_executed_ = executed;
}

void Schedule::complete(Operation& operation, std::optional<Failure> failure) {
  if (operation.abandoned) return;
  completions_.push_back({operation.id, std::move(operation.values), std::move(failure)});
}

bool Schedule::has_begun(OperationId id) const {
  return std::ranges::none_of(std::array{&urgent_, &queued_, &waiting_}, [&](const auto* list) {
    const auto found = std::ranges::find(*list, id, &Operation::id);
    return found != list->end() && !found->begun;
  });
}

bool Schedule::cancel(OperationId id) {
  for (Operations* list : {&urgent_, &queued_, &waiting_, &active_}) {
    const auto found = std::ranges::find(*list, id, &Operation::id);
    if (found == list->end()) continue;
    if (!found->begun) {
      list->erase(found);
      return false;
    }
    found->abandoned = true;
    found->request.range.bytes = found->issued_bytes;
    break;
  }
  return true;
}

void Schedule::fail_all(const Failure& cause) {
  for (Operations* list : {&active_, &urgent_, &queued_, &waiting_}) {
    for (Operation& operation : *list) complete(operation, explain_cut_short(operation, cause));
    list->clear();
  }
}

std::optional<Completion> Schedule::take_completion() {
  if (completions_.empty()) return std::nullopt;
  Completion completion = std::move(completions_.front());
  completions_.pop_front();
  return completion;
}

}  // namespace isof
