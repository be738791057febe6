#include "protocol/flight.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

namespace isof {
namespace {

constexpr Duration kSlowestProbe = 100ms;
constexpr uint32_t kLossesToForgetReordering = 32;

}  // namespace

Flight::Flight(uint64_t first, size_t capacity)
    : capacity_(capacity), packets_(std::bit_ceil(capacity)), base_(first), next_(first) {}

bool Flight::is_pending(uint64_t sequence) const {
  return sequence - base_ < next_ - base_ && packets_[index(sequence)].state != State::kDelivered;
}

bool Flight::is_current(const Transmission& transmission) const {
  const Packet& packet = packets_[index(transmission.sequence)];
  return transmission.sequence >= base_ && packet.state == State::kInFlight &&
         packet.number == transmission.number;
}

void Flight::leave_flight(Packet& packet, State state) {
  if (packet.state == State::kInFlight) bytes_ -= packet.cost;
  packet.state = state;
}

void Flight::sent(uint64_t sequence, uint64_t number, uint32_t cost, Time now) {
  Packet& packet = packets_[index(sequence)];
  bool was_lost = false;
  if (sequence == next_) {
    assert(room() > 0);
    if (bytes_ == 0 && lost_.empty()) progress_at_ = now;
    ++next_;
  } else {
    assert(is_pending(sequence));
    was_lost = packet.state == State::kLost;
    leave_flight(packet, State::kLost);
  }
  // Field by field, because GCC would copy a whole one through the stack, which stalls.
  packet.number = number;
  packet.sent_at = now;
  packet.cost = cost;
  packet.state = State::kInFlight;
  packet.was_lost = was_lost;
  bytes_ += cost;
  transmissions_.push_back({number, sequence});
  active_at_ = now;
}

uint32_t Flight::deliver(uint64_t sequence, uint64_t echo, Time now) {
  assert(is_pending(sequence));
  Packet& packet = packets_[index(sequence)];
  if (packet.state == State::kLost || (packet.was_lost && echo < packet.number)) {
    reordering_ = std::min(reordering_ + round_trip_ / 4, 2 * round_trip_);
    losses_since_reordering_ = 0;
  }
  leave_flight(packet, State::kDelivered);
  while (base_ < next_ && packets_[index(base_)].state == State::kDelivered) ++base_;
  active_at_ = progress_at_ = now;
  probes_ = 0;
  return packet.cost;
}

void Flight::park(uint64_t sequence, Time now) {
  leave_flight(packets_[index(sequence)], State::kParked);
  progress_at_ = now;
  probes_ = 0;
}

void Flight::unpark_below(uint64_t sequence) {
  for (uint64_t at = base_; at < std::min(sequence, next_); ++at) {
    if (packets_[index(at)].state == State::kParked) send_again(at);
  }
}

void Flight::send_again(uint64_t sequence) {
  leave_flight(packets_[index(sequence)], State::kLost);
  lost_.push_back(sequence);
}

void Flight::answered(uint64_t number, uint64_t sequence, Duration round_trip) {
  newest_answered_ = std::max(newest_answered_, {number, sequence});
  round_trip_ = round_trip;
}

Flight::Losses Flight::detect_losses(Time now) {
  if (losses_since_reordering_ == kLossesToForgetReordering) {
    reordering_ = reordering_ < 2us ? 0ns : reordering_ / 2;
    losses_since_reordering_ = 0;
  }
  Losses losses;
  for (; !transmissions_.empty(); transmissions_.pop_front()) {
    const Transmission& oldest = transmissions_.front();
    if (!is_current(oldest)) {
      last_delivered_ = oldest.number;
      run_ = 0;
      continue;
    }
    Packet& packet = packets_[index(oldest.sequence)];
    if (oldest >= newest_answered_) break;
    if (reordering_ > 0ns && now < packet.sent_at + round_trip_ + reordering_) break;
    leave_flight(packet, State::kLost);
    lost_.push_back(oldest.sequence);
    if (std::exchange(last_lost_, oldest.number) != oldest.number ||
        oldest.number == last_delivered_) {
      ++losses.packets;
      losses.longest_run = std::max(losses.longest_run, ++run_);
    }
  }
  losses_since_reordering_ += losses.packets > 0;
  return losses;
}

std::optional<uint64_t> Flight::next_lost() {
  for (; !lost_.empty(); lost_.pop_front()) {
    const uint64_t sequence = lost_.front();
    if (sequence >= base_ && packets_[index(sequence)].state == State::kLost) return sequence;
  }
  return std::nullopt;
}

Time Flight::probe_at(Duration timeout) const {
  // Backing off starts with the third probe: under random loss, two in a row often go missing.
  const uint32_t doublings = std::clamp(probes_, 1u, 16u) - 1;
  return active_at_ + std::min(timeout * (1 << doublings), std::max(timeout, kSlowestProbe));
}

std::optional<uint64_t> Flight::take_probe(Time now, Duration timeout) {
  if (bytes_ == 0 || now < probe_at(timeout)) return std::nullopt;
  while (!is_current(transmissions_.back())) transmissions_.pop_back();
  ++probes_;
  return transmissions_.back().sequence;
}

Time Flight::deadline(Duration probe_timeout) const {
  if (bytes_ == 0) return kNever;
  const Transmission& oldest = transmissions_.front();
  if (!is_current(oldest) || oldest >= newest_answered_) return probe_at(probe_timeout);
  return std::min(probe_at(probe_timeout),
                  packets_[index(oldest.sequence)].sent_at + round_trip_ + reordering_);
}

bool Flight::is_stalled(Time now, Duration limit) const {
  return probes_ >= 24 && now - progress_at_ >= limit;
}

}  // namespace isof
