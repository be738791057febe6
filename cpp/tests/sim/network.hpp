// A seeded network in virtual time. Peers are addressed by port alone.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <vector>

#include "protocol/datagram.hpp"

namespace isof::sim {

class Peer {
 public:
  virtual ~Peer() = default;
  virtual void handle(const Datagram& datagram, Time now, Outbox& out) = 0;
  virtual void poll(Time now, Outbox& out) = 0;
  virtual Time deadline() const = 0;
};

struct Conditions {
  double loss = 0, duplication = 0, corruption = 0;
  double straggling = 0;  // The share of packets that arrive up to `straggle` late.
  Duration delay = 10us, jitter = 0ns, straggle = 5ms;
  size_t mtu = 1472;

  // Each port has a link of this speed in front of it, with a queue that drops at its tail.
  double gbps = 100;
  size_t queue_bytes = SIZE_MAX, ecn_bytes = SIZE_MAX;

  Duration time_on_wire(size_t datagram_bytes) const;
};

struct Packet {
  uint32_t from, to;
  std::vector<uint8_t> bytes;
  bool ecn_marked = false;
};

class Network {
 public:
  explicit Network(uint64_t seed) : random(seed) {}

  // Null detaches the port's peer.
  void attach(uint32_t port, Peer* peer);
  void send(Packet packet);

  // Skips from event to event. False if `done` is still false after `limit`.
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration time);

  Time now() const { return now_; }
  bool chance(double share) { return std::uniform_real_distribution()(random) < share; }
  uint64_t below(uint64_t end) { return random() % end; }

  Conditions conditions;
  std::function<bool(Packet&)> filter;  // Sees each packet first; false drops it.
  std::mt19937_64 random;
  uint64_t queue_drops = 0;

 private:
  class Sender;

  void schedule(Packet packet);
  void poll_peers();

  Time now_ = 1s;
  std::map<uint32_t, Peer*> peers_;
  std::map<uint32_t, Time> link_free_at_;
  std::multimap<Time, Packet> in_transit_;
};

}  // namespace isof::sim
