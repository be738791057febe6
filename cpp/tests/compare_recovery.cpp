// Compares iRDMA's real engines with models of two other senders, in virtual time, and prints CSV.
//
// Usage: compare_recovery SENDERS
// Together they write 64 MB through one 10 Gbps port with a 256 KB queue, 20 us of round trip and
// random loss both ways. Each line is the run with the median time of three seeds.
#include <algorithm>
#include <iostream>

#include "tests/sim/incast.hpp"
#include "tests/sim/rivals.hpp"

namespace isof::sim {
namespace {

constexpr size_t kTotalBytes = 64 << 20;

struct Outcome {
  Duration time;
  double sent_per_packet;  // How often each was put on the wire.
};

Outcome write_all(std::optional<Rival> rival, size_t senders, double loss, uint64_t seed) {
  Network network(seed);
  network.conditions = {.gbps = 10, .queue_bytes = 256 << 10};
  std::optional<Incast> incast;
  if (!rival) incast.emplace(network, senders, kTotalBytes / senders);
  network.conditions.loss = loss;
  const size_t payload_bytes = payload_that_fits(network.conditions.mtu);
  size_t sent_bytes = 0;
  network.filter = [&](const Packet& packet) {
    if (packet.bytes.size() > payload_bytes) sent_bytes += payload_bytes;
    return true;
  };
  const Duration time = rival ? write_with(*rival, network, senders, kTotalBytes / senders)
                              : incast->transfer_all(Request::Kind::kWrite).back();
  return {time, double(sent_bytes) / kTotalBytes};
}

void compare(size_t senders) {
  const std::pair<const char*, std::optional<Rival>> schemes[] = {
      {"iRDMA", std::nullopt},
      {"go-back-N", Rival::kGoBackN},
      {"no flow control", Rival::kNoFlowControl}};
  std::cout << "scheme,loss_percent,goodput_gbps,completion_ms,sent_per_packet\n";
  for (const auto& [name, rival] : schemes) {
    for (const double percent : {0.0, 0.1, 1.0, 2.0, 5.0, 10.0}) {
      std::array<Outcome, 3> outcomes;
      for (uint64_t seed = 0; seed < outcomes.size(); ++seed) {
        outcomes[seed] = write_all(rival, senders, percent / 100, seed);
      }
      std::ranges::sort(outcomes, {}, &Outcome::time);
      const auto [time, sent_per_packet] = outcomes[1];
      std::cout << name << ',' << percent << ',' << gbps(kTotalBytes, time) << ',' << time / 1.0ms
                << ',' << sent_per_packet << '\n';
    }
  }
}

}  // namespace
}  // namespace isof::sim

int main(int count, char** arguments) {
  const int senders = count == 2 ? std::atoi(arguments[1]) : 0;
  if (senders < 1 || senders > 64) {
    std::cerr << "usage: compare_recovery SENDERS (1 to 64)\n";
    return 2;
  }
  isof::sim::compare(size_t(senders));
}
