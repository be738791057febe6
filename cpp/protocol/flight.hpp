// The unanswered packets of one sequence space. A packet is lost once a later transmission has
// been answered (as in RACK); when answers stop, the newest one is probed.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "protocol/datagram.hpp"

namespace isof {

class Flight {
 public:
  Flight(uint64_t first, size_t capacity);

  uint64_t base() const { return base_; }  // The oldest undelivered sequence number.
  uint64_t next() const { return next_; }
  size_t room() const { return capacity_ - (next_ - base_); }
  size_t bytes() const { return bytes_; }
  bool is_pending(uint64_t sequence) const;

  // Where a lane keeps its own data about a packet, in an array of `slots()`.
  size_t slots() const { return packets_.size(); }
  size_t index(uint64_t sequence) const { return sequence & (packets_.size() - 1); }

  // The first transmission of `next()`, or another of a pending packet.
  void sent(uint64_t sequence, uint64_t number, uint32_t cost, Time now);

  // Returns the packet's cost. `echo` is the newest transmission that can have delivered it.
  uint32_t deliver(uint64_t sequence, uint64_t echo, Time now);

  // The peer has the packet and will answer later, so it is neither timed nor resent.
  void park(uint64_t sequence, Time now);
  void unpark_below(uint64_t sequence);

  // Puts a pending packet among the lost ones.
  void send_again(uint64_t sequence);

  // Transmissions before this one that are still unanswered were lost or overtaken.
  void answered(uint64_t number, uint64_t sequence, Duration round_trip);

  // The packets newly found lost. Those of a read request that got no answer at all count as one.
  struct Losses {
    size_t packets = 0;
    size_t longest_run = 0;  // Of packets lost one after another.
  };
  Losses detect_losses(Time now);
  std::optional<uint64_t> next_lost();
  void pop_lost() { lost_.pop_front(); }

  // The packet to send again as a probe, if it is time for one.
  std::optional<uint64_t> take_probe(Time now, Duration timeout);
  Time deadline(Duration probe_timeout) const;

  // Unlike a wait by the clock, probes don't pile up while this process is suspended.
  bool is_stalled(Time now, Duration limit) const;
  uint32_t unanswered_probes() const { return probes_; }

 private:
  enum class State : uint8_t { kInFlight, kLost, kParked, kDelivered };

  struct Packet {
    uint64_t number;
    Time sent_at;
    uint32_t cost;
    State state;
    bool was_lost;
  };

  struct Transmission {
    uint64_t number, sequence;
    auto operator<=>(const Transmission&) const = default;
  };

  bool is_current(const Transmission& transmission) const;
  void leave_flight(Packet& packet, State state);
  Time probe_at(Duration timeout) const;

  size_t capacity_;
  std::vector<Packet> packets_;
  uint64_t base_, next_;
  size_t bytes_ = 0;
  std::deque<Transmission> transmissions_;  // In the order sent; some are outdated.
  std::deque<uint64_t> lost_;
  Transmission newest_answered_{0, 0};
  uint64_t last_delivered_ = UINT64_MAX, last_lost_ = UINT64_MAX;  // Packet numbers.
  size_t run_ = 0;
  Duration round_trip_{};
  Duration reordering_{};  // How much longer an overtaken packet may take.
  uint32_t losses_since_reordering_ = 0;
  Time active_at_{}, progress_at_{};
  uint32_t probes_ = 0;
};

}  // namespace isof
