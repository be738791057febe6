// The window for one direction of bulk data. Queueing delay and ECN marks shrink it; loss does so
// only together with a queue, so that random loss costs no speed.
#pragma once

#include "protocol/link.hpp"

namespace isof {

class Congestion {
 public:
  Congestion(size_t packet_bytes, size_t max_window_bytes);

  size_t window() const { return window_; }

  // The most to send back to back.
  size_t burst(size_t limit) const;
  Time next_burst_at() const { return next_burst_at_; }

  void sent(size_t bytes, Time now);
  void blocked() { round_.was_blocked = true; }
  void delivered(size_t bytes) { round_.delivered += bytes; }
  void marked(size_t bytes) { round_.marked += bytes; }
  void lost(size_t bytes) { round_.lost += bytes; }
  void answered(const Feedback& feedback, uint64_t next_number, Time now);

  // After a long silence, nothing is known about the path.
  void restart();
  void forget_path();

 private:
  struct Round {
    uint64_t ends_with = 0;  // The packet number whose answer ends it.
    size_t delivered = 0, marked = 0, lost = 0;
    Duration least_fabric = kNever, least_hosts = kNever;
    bool was_blocked = false;
  };

  void end_round();
  void resize(double bytes);
  Duration base_delay() const { return std::min(base_delays_[0], base_delays_[1]); }

  size_t packet_bytes_, max_window_, window_;
  Round round_;
  bool starting_ = true;
  bool just_shrunk_ = false;
  double marked_share_ = 1;
  std::array<Duration, 2> base_delays_{kNever, kNever};  // This period's least, and the last's.
  Time base_period_ends_{};
  Duration round_trip_{};
  Time next_burst_at_{};
};

}  // namespace isof
