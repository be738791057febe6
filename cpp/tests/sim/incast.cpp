#include "tests/sim/incast.hpp"

#include <algorithm>

namespace isof::sim {

Incast::Incast(Network& network, size_t host_count, size_t bytes_each)
    : node(network, 1, node_settings(bytes_each), host_count + 1),
      network_(network),
      bytes_each_(bytes_each) {
  while (hosts.size() < host_count) hosts.emplace_back(network, uint32_t(2 + hosts.size()), 1);
}

std::vector<Duration> Incast::transfer_all(Request::Kind kind) {
  std::vector data(hosts.size(), std::vector<uint8_t>(bytes_each_));
  std::vector<Duration> durations;
  const Time start = network_.now();
  for (size_t i = 0; i < hosts.size(); ++i) {
    std::ranges::generate(kind == Request::Kind::kWrite ? data[i] : node.slots[i].memory,
                          [byte = uint32_t(network_.random())]() mutable {
                            return uint8_t((byte = byte * 69069 + 1) >> 24);
                          });
    hosts[i].requester->submit(transfer(kind, 0, data[i]));
    hosts[i].on_completion = [&](const Completion& done) {
      if (done.failure) throw *done.failure;
      durations.push_back(network_.now() - start);
    };
  }
  network_.run_until([&] { return durations.size() == hosts.size(); }, 1h);
  for (size_t i = 0; i < hosts.size(); ++i) {
    hosts[i].on_completion = nullptr;
    if (data[i] != node.slots[i].memory) throw std::logic_error("a transfer moved wrong bytes");
    bytes_moved_ += bytes_each_;
  }
  return durations;
}

double Incast::resent_share() const {
  uint64_t resent = 0;
  for (const Host& host : hosts) {
    const Counters counters = host.requester->status().counters;
    resent += counters.retransmits + counters.probes;
  }
  return double(resent * hosts[0].requester->session().accept.payload_bytes) / double(bytes_moved_);
}

}  // namespace isof::sim
