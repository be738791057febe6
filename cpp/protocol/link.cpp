#include "protocol/link.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace isof {

Link::Link(const Session& session, const Path& path, Duration round_trip)
    : channel(session, Direction::kToNode, path),
      first_r_key_(session.first_r_key()),
      departures_(std::bit_ceil(session.accept.window_packets + 256)),
      smoothed_(round_trip),
      deviation_(round_trip / 2),
      latest_(round_trip) {}

Feedback Link::take_echo(uint32_t echo, uint32_t delay_us, Time arrived, Time now) {
  // An echo from the future would make every packet count as lost the moment it is sent.
  const uint64_t number = widen<32>(echo, channel.next_number());
  if (number >= channel.next_number()) return {0, std::nullopt};
  Feedback feedback{number, std::nullopt};
  Departure& departure = departure_of(number);
  if (delay_us == kNoDelay || departure.number != feedback.number || departure.at > arrived)
    return feedback;
  latest_ = arrived - std::exchange(departure.at, kNever);
  deviation_ += (std::chrono::abs(latest_ - smoothed_) - deviation_) / 4;
  smoothed_ += (latest_ - smoothed_) / 8;
  const Duration in_node = delay_us * 1us;
  if (in_node < latest_) {
    feedback.delays = {latest_ - in_node, in_node + (now - arrived)};
  }
  return feedback;
}

Duration Link::probe_timeout() const {
  // The margin covers a peer that has to wake up first.
  return smoothed_ + std::max<Duration>(4 * deviation_, 70us);
}

}  // namespace isof
