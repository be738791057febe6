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
    return now >= crowded_until_ && (now < worked_at_ + 200us || deadline < now + 50us);
  }

  // The peer or its worker may be waiting for this very core. A yield that returns at once shows
  // that nobody is, and then the next one can wait. One that takes long gave a whole time slice to
  // a busy thread, which only a sleeper's wake-up can cut short.
  void pause(Time now) {
    if (now < yield_at_) return;
    std::this_thread::yield();
    const Time after = clock_now();
    yield_at_ = after - now < 1500ns ? after + 10us : after;
    if (after - now < 500us) return;
    // A passing thread must not cost the spinning for long, and a lasting one not many slices.
    crowded_for_ =
        after < crowded_until_ + 20ms ? std::min<Duration>(4 * crowded_for_, 500ms) : 2ms;
    crowded_until_ = after + crowded_for_;
  }

 private:
  Time worked_at_{}, yield_at_{}, crowded_until_{};
  Duration crowded_for_{};
};

}  // namespace isof
