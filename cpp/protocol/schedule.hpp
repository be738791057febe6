// Keeps operations in the order submitted: decides when each may begin and when it is over.
#pragma once

#include <deque>
#include <list>

#include "protocol/operation.hpp"
#include "protocol/slot.hpp"

namespace isof {

class Schedule {
 public:
  OperationId submit(Request request);

  // The operation to send next, or more of; null if it must wait for an earlier one.
  Operation* head();

  // The head has been handed to its lane in full.
  void advance();

  // Completes what is over. Commands below `replied` have their outcome.
  void sweep(uint64_t replied);

  // `executed` is the MSN below which the node had run every command when it read the signals.
  void take_signals(const Signals& signals, uint64_t executed);
  const Signals& signals() const { return signals_; }

  // Drops the operation without a completion, and never touches its host memory again.
  // Returns whether it had begun, and so may have taken effect.
  bool cancel(OperationId id);
  bool has_begun(OperationId id) const;

  // The lanes must not be used afterwards.
  void fail_all(const Failure& cause);

  std::optional<Completion> take_completion();
  bool is_idle() const {
    return urgent_.empty() && queued_.empty() && active_.empty() && waiting_.empty();
  }

 private:
  using Operations = std::list<Operation>;

  bool may_begin(const Operation& operation) const;
  bool is_over(const Operation& operation, uint64_t replied) const;
  std::optional<Failure> outcome(const Operation& operation) const;
  void complete(Operation& operation, std::optional<Failure> failure);
  void fail_readers(const Operation& run, const Failure& cause);
  void make_way_for_abort();
  void serve_waiting();

  Operations urgent_, queued_;  // Only the first of `queued_` can have begun.
  Operations active_;           // Sent in full, in that order.
  Operations waiting_;          // For interrupts.
  std::deque<Completion> completions_;
  OperationId next_id_ = 1;
  Signals signals_;
  uint64_t signals_executed_ = 0;
  uint32_t interrupts_taken_ = 0;
};

}  // namespace isof
