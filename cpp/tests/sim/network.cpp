#include "tests/sim/network.hpp"

#include <deque>

namespace isof::sim {

Duration Conditions::time_on_wire(size_t datagram_bytes) const {
  // Ethernet's preamble, header, checksum and gap, and the IPv4 and UDP headers.
  constexpr size_t kFramingBytes = 38 + 28;
  return Duration(int64_t(double(datagram_bytes + kFramingBytes) * 8 / gbps));
}

class Network::Sender final : public Outbox {
 public:
  Sender(Network& network, uint32_t port) : network_(network), port_(port) {}
  ~Sender() {
    for (Packet& packet : packets_) network_.send(std::move(packet));
  }

  uint8_t* append(const Path& path, size_t bytes) override {
    return packets_.emplace_back(Packet{port_, path.port, std::vector<uint8_t>(bytes)})
        .bytes.data();
  }

 private:
  Network& network_;
  uint32_t port_;
  std::deque<Packet> packets_;
};

void Network::attach(uint32_t port, Peer* peer) {
  peers_.erase(port);
  if (peer) peers_[port] = peer;
}

void Network::send(Packet packet) {
  if ((filter && !filter(packet)) || packet.bytes.size() > conditions.mtu) return;
  if (chance(conditions.duplication)) schedule(packet);
  if (chance(conditions.corruption)) packet.bytes[below(packet.bytes.size())] ^= 1 << below(8);
  schedule(std::move(packet));
}

void Network::schedule(Packet packet) {
  Time& free_at = link_free_at_[packet.to];
  free_at = std::max(free_at, now_);
  const auto queued_bytes = size_t(double((free_at - now_).count()) * conditions.gbps / 8);
  if (queued_bytes > conditions.queue_bytes) {
    ++queue_drops;
    return;
  }
  packet.ecn_marked |= queued_bytes > conditions.ecn_bytes;
  free_at += conditions.time_on_wire(packet.bytes.size());
  if (chance(conditions.loss)) return;  // It has taken its time on the link.
  const Duration spread = chance(conditions.straggling) ? conditions.straggle : conditions.jitter;
  in_transit_.emplace(free_at + conditions.delay + Duration(below(uint64_t(spread.count()) + 1)),
                      std::move(packet));
}

void Network::poll_peers() {
  for (const auto& [port, peer] : peers_) {
    Sender out(*this, port);
    peer->poll(now_, out);
  }
}

bool Network::run_until(const std::function<bool()>& done, Duration limit) {
  const Time end = now_ + limit;
  for (poll_peers(); !done(); poll_peers()) {
    if (now_ >= end) return false;
    Time next = in_transit_.empty() ? end : std::min(end, in_transit_.begin()->first);
    for (const auto& [port, peer] : peers_) {
      // A deadline that has passed although the peer was just polled would spin a real driver.
      if (peer->deadline() <= now_) throw std::logic_error("a peer ignored its own deadline");
      next = std::min(next, peer->deadline());
    }
    now_ = next;
    while (!in_transit_.empty() && in_transit_.begin()->first <= now_) {
      Packet packet = std::move(in_transit_.extract(in_transit_.begin()).mapped());
      if (!peers_.contains(packet.to)) continue;
      Sender out(*this, packet.to);
      const Path path{.port = packet.from};
      peers_[packet.to]->handle({packet.bytes, path, now_, packet.ecn_marked}, now_, out);
    }
  }
  return true;
}

void Network::run_for(Duration time) {
  run_until([] { return false; }, time);
}

}  // namespace isof::sim
