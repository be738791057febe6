// The window for one direction of bulk data. Queueing delay and ECN marks shrink it; loss does so
// only if it looks like a full queue's, so that random loss costs no speed.
#pragma once

#include "protocol/flight.hpp"
#include "protocol/link.hpp"

namespace isof {

class Congestion {
 public:
  // `round_trip` is the least seen so far on this path.
  Congestion(size_t packet_bytes, size_t max_window_bytes, Duration round_trip);

  size_t window() const { return window_; }

  // The most to send back to back.
  size_t burst(size_t limit) const;
  Time next_burst_at() const { return next_burst_at_; }

  void sent(size_t bytes, bool was_idle, Time now);
  void blocked() { round_.was_blocked = true; }
  void delivered(size_t bytes) { round_.delivered += bytes; }
  void marked(size_t bytes) { round_.marked += bytes; }
  void lost(const Flight::Losses& losses);
  void answered(const Feedback& feedback, uint64_t next_number, Time now);

  // After a long silence, the path may have less room than it had.
  void restart();
  void forget_path() { *this = Congestion(packet_bytes_, max_window_, kNever); }

 private:
  // The time from one transmission to its answer. The window changes once in each.
  struct Round {
    uint64_t ends_with = 0;  // A packet number.
    Time began_at{};
    size_t delivered = 0, marked = 0, lost = 0, largest_burst = 0;
    Duration least_fabric = kNever, least_hosts = kNever;
    bool was_blocked = false, lost_a_tail = false;
  };

  bool has_standing_queue(Time now) const;
  bool hosts_lag_by(Duration delay) const;
  double decrease(bool is_queueing) const;
  void end_round(Time now);
  void resize(double bytes);

  size_t packet_bytes_, max_window_, window_;
  Round round_;
  size_t earlier_burst_ = 0;  // The largest of the round before, which this one has answered.
  bool starting_ = true;
  bool just_shrunk_ = false;
  double marked_share_ = 1, lost_share_ = 0;
  double step_bytes_ = 0;  // The next increase.
  Duration base_delay_;    // The fabric's, with no queue.
  int rounds_at_least_window_ = 0;
  Duration round_trip_{};
  Time next_burst_at_{};
};

}  // namespace isof
