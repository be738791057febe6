// The host's channel, with what its lanes share: round-trip estimates and counters.
#pragma once

#include <vector>

#include "protocol/channel.hpp"

namespace isof {

struct Counters {
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t packets_refused = 0;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  uint64_t retransmits = 0;
  uint64_t probes = 0;
  uint64_t migrations = 0;
};

// What an answer says about the packet that it echoes.
struct Feedback {
  uint64_t number;
  struct Delays {
    Duration fabric;  // The round trip without the time spent in either host.
    Duration hosts;   // The time spent waiting for either host.
  };
  std::optional<Delays> delays;  // Only from the first answer to a packet.
};

class Link {
 public:
  Link(const Session& session, const Path& path, Duration round_trip);

  template <class Extension>
  uint64_t send(Outbox& out, Time now, const Bth& bth, const Extension& extension,
                Bytes payload = {}) {
    const uint64_t number = channel.send(out, bth, extension, payload);
    Departure& departure = departure_of(number);
    departure.number = number;
    departure.at = now;
    ++counters.packets_sent;
    counters.bytes_sent += payload.size();
    return number;
  }

  Feedback take_echo(uint32_t echo, uint32_t delay_us, Time arrived, Time now);

  Duration round_trip() const { return smoothed_; }
  Duration latest_round_trip() const { return latest_; }
  Duration probe_timeout() const;

  const Accept& limits() const { return channel.session().accept; }
  bool is_idma() const { return channel.session().is_idma(); }
  uint64_t first_sequence() const { return channel.session().connect.first_sequence; }
  uint32_t r_key(Region region) const { return first_r_key_ + uint32_t(region); }

  Channel channel;
  Counters counters;

 private:
  struct Departure {
    uint64_t number = 0;
    Time at = kNever;
  };

  Departure& departure_of(uint64_t number) {
    return departures_[number & (departures_.size() - 1)];
  }

  uint32_t first_r_key_;
  std::vector<Departure> departures_;
  Duration smoothed_, deviation_, latest_;
};

}  // namespace isof
