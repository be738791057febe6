// Decides how a driver with nothing to do passes the time.
#pragma once

#include "io/system.hpp"

namespace isof {

class Spinner {
 public:
  void note_work(Time now) { worked_at_ = yield_at_ = now; }

  // Soon after work, more is likely to come before a sleep and a wake-up would be over.
  // A very short sleep would overshoot its deadline.
  bool should_spin(Time now, Time deadline) const {
    return now < worked_at_ + 200us || deadline < now + 50us;
  }

  // The peer or its worker may be waiting for this very core. A yield that returns at once shows
  // that nobody is, and then the next one can wait.
  void pause(Time now) {
    if (now < yield_at_) return;
    std::this_thread::yield();
    const Time after = clock_now();
    yield_at_ = after - now < 1500ns ? after + 10us : after;
  }

 private:
  Time worked_at_{}, yield_at_{};
};

}  // namespace isof
