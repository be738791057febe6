#include "protocol/congestion.hpp"

#include <algorithm>
#include <utility>

namespace isof {
namespace {

// A burst takes about this long at the current rate, so that it fits a shallow queue.
constexpr Duration kBurstTime = 200us;

// Below the first, a queue can't be told from noise. Above the second, no burst explains it.
constexpr Duration kLeastQueue = 15us, kSureQueue = 300us;

// What a deep queue may add to other users' round trips.
constexpr Duration kLongQueue = 1ms;

// Packets that wait longer for a busy host fall out of its cache and delay its other work.
// Below the window given here, such a wait is not of this sender's making.
constexpr Duration kHostQueue = 200us;
constexpr size_t kHostWindowBytes = 256 << 10;

// A queue too shallow to show as delay drops the end of a burst, or a large share of everything.
constexpr size_t kTailPackets = 5;
constexpr double kHeavyLoss = 0.25;

constexpr int kRoundsBeforeNewBase = 8;

}  // namespace

Congestion::Congestion(size_t packet_bytes, size_t max_window_bytes, Duration round_trip)
    : packet_bytes_(packet_bytes),
      max_window_(std::max(max_window_bytes, packet_bytes)),
      base_delay_(round_trip) {
  restart();
}

void Congestion::restart() {
  resize(16384.0 + 2.0 * double(packet_bytes_));
  starting_ = true;
}

void Congestion::resize(double bytes) {
  window_ = std::min(std::max(size_t(bytes), 2 * packet_bytes_), max_window_);
}

size_t Congestion::burst(size_t limit) const {
  const auto by_rate =
      size_t(kBurstTime * int64_t(window_) / std::max(round_trip_, 4 * kBurstTime));
  return std::max(std::min(by_rate, limit), packet_bytes_);
}

void Congestion::sent(size_t bytes, bool was_idle, Time now) {
  if (was_idle && round_.delivered == 0) round_.began_at = now;
  round_.largest_burst = std::max(round_.largest_burst, bytes);
  const double gain = starting_ ? 2 : 1.25;
  next_burst_at_ =
      now +
      Duration(int64_t(double(round_trip_.count()) * double(bytes) / (gain * double(window_))));
}

void Congestion::lost(const Flight::Losses& losses) {
  round_.lost += losses.packets * packet_bytes_;
  round_.lost_a_tail |= losses.longest_run >= kTailPackets;
}

void Congestion::answered(const Feedback& feedback, uint64_t next_number, Time now) {
  if (feedback.delays) {
    base_delay_ = std::min(base_delay_, feedback.delays->fabric);
    round_.least_fabric = std::min(round_.least_fabric, feedback.delays->fabric);
    round_.least_hosts = std::min(round_.least_hosts, feedback.delays->hosts);
  }
  if (feedback.number < round_.ends_with || round_.least_fabric == kNever) return;
  end_round(now);
  earlier_burst_ = round_.largest_burst;
  round_ = {.ends_with = next_number, .began_at = now};
}

bool Congestion::has_standing_queue(Time now) const {
  // An answer is to the end of a burst, which has waited for the start of that burst.
  const auto burst = int64_t(std::max(earlier_burst_, round_.largest_burst));
  const Duration own_burst =
      (now - round_.began_at) * burst / int64_t(std::max<size_t>(round_.delivered, 1));
  return round_.least_fabric - base_delay_ > std::clamp(own_burst * 5 / 4, kLeastQueue, kSureQueue);
}

bool Congestion::hosts_lag_by(Duration delay) const {
  return window_ > kHostWindowBytes && round_.least_hosts > delay;
}

double Congestion::decrease(bool is_queueing) const {
  // No cut goes deeper than it takes to empty the queue.
  const double to_empty = double(base_delay_.count()) / double(round_.least_fabric.count());
  double factor = round_.marked > 0 ? 1 - marked_share_ / 2 : 1;
  if (round_.lost > 0 && is_queueing) factor = std::min(factor, std::max(0.7, to_empty));
  if (round_.lost_a_tail || (round_.lost > 0 && lost_share_ > kHeavyLoss) ||
      round_.least_fabric > kLongQueue + base_delay_ * 3 / 2) {
    factor = std::min(factor, 0.7);
  }
  if (hosts_lag_by(2 * kHostQueue)) factor = std::min(factor, 0.85);
  return factor;
}

void Congestion::end_round(Time now) {
  round_trip_ = round_.least_fabric;
  const double delivered = double(std::max<size_t>(round_.delivered, 1));
  marked_share_ += (std::min(double(round_.marked) / delivered, 1.0) - marked_share_) / 16;
  // Averaged over about a hundred packets, however long the rounds are.
  const double settled = delivered + double(round_.lost);
  lost_share_ +=
      (double(round_.lost) - lost_share_ * settled) / (settled + 100.0 * double(packet_bytes_));
  // A delay that the least window doesn't cure is a longer route, or a queue that others fill.
  rounds_at_least_window_ = window_ <= 2 * packet_bytes_ ? rounds_at_least_window_ + 1 : 0;
  if (rounds_at_least_window_ == kRoundsBeforeNewBase) base_delay_ = round_.least_fabric;
  // The packets of the round after a cut were sent before it.
  if (std::exchange(just_shrunk_, false)) return;
  const bool is_queueing = has_standing_queue(now);
  if (const double factor = decrease(is_queueing); factor < 1) {
    resize(double(window_) * factor);
    starting_ = false;
    just_shrunk_ = true;
    step_bytes_ = 0;
  } else if (round_.was_blocked && !hosts_lag_by(kHostQueue)) {
    // Equal steps make senders that share a queue converge. With no queue, the steps grow.
    const double least = double(packet_bytes_) / 2, window = double(window_);
    step_bytes_ = is_queueing ? least
                  : starting_ ? window
                              : std::max(least, std::min(1.5 * step_bytes_, window / 8));
    resize(window + step_bytes_);
  }
}

}  // namespace isof
