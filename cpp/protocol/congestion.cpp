#include "protocol/congestion.hpp"

#include <algorithm>
#include <utility>

namespace isof {
namespace {

constexpr Duration kBasePeriod = 10s;
constexpr Duration kShortQueue = 150us;
constexpr Duration kLongQueue = 1ms;

}  // namespace

Congestion::Congestion(size_t packet_bytes, size_t max_window_bytes)
    : packet_bytes_(packet_bytes), max_window_(std::max(max_window_bytes, packet_bytes)) {
  restart();
}

void Congestion::restart() {
  resize(16384.0 + 2.0 * double(packet_bytes_));
  starting_ = true;
}

void Congestion::forget_path() {
  base_delays_ = {kNever, kNever};
  round_ = {};
  restart();
}

void Congestion::resize(double bytes) {
  window_ = std::min(std::max(size_t(bytes), 2 * packet_bytes_), max_window_);
}

size_t Congestion::burst(size_t limit) const {
  return std::max(std::min(window_ / 4, limit), packet_bytes_);
}

void Congestion::sent(size_t bytes, Time now) {
  next_burst_at_ = now + round_trip_ * int64_t(bytes) / int64_t(2 * window_);
}

void Congestion::answered(const Feedback& feedback, uint64_t next_number, Time now) {
  if (feedback.delays) {
    if (now >= base_period_ends_) {
      base_delays_ = {kNever, base_delays_[0]};
      base_period_ends_ = now + kBasePeriod;
    }
    base_delays_[0] = std::min(base_delays_[0], feedback.delays->fabric);
    round_.least_fabric = std::min(round_.least_fabric, feedback.delays->fabric);
    round_.least_hosts = std::min(round_.least_hosts, feedback.delays->hosts);
  }
  if (feedback.number < round_.ends_with || round_.least_fabric == kNever) return;
  end_round();
  round_ = {.ends_with = next_number};
}

void Congestion::end_round() {
  round_trip_ = round_.least_fabric;
  const Duration queue = round_.least_fabric - base_delay();
  const double delivered = double(std::max<size_t>(round_.delivered, 1));
  marked_share_ += (std::min(double(round_.marked) / delivered, 1.0) - marked_share_) / 16;
  // The packets of the round after a cut were sent before it.
  if (std::exchange(just_shrunk_, false)) return;
  double factor = 1;
  if (round_.marked > 0) factor = 1 - marked_share_ / 2;
  if (round_.lost > 0 && queue > kShortQueue) factor = std::min(factor, 0.7);
  if (queue > kLongQueue + base_delay()) factor = std::min(factor, 0.85);
  if (factor < 1) {
    resize(double(window_) * factor);
    starting_ = false;
    just_shrunk_ = true;
  } else if (round_.was_blocked) {
    const double growth = queue > kShortQueue ? 0 : starting_ ? 1 : 0.125;
    resize(double(window_) * (1 + growth) + double(packet_bytes_));
  }
}

}  // namespace isof
