// Random loss must not slow a sender, and a full queue must. Times here are virtual.
#include <algorithm>

#include "tests/check.hpp"
#include "tests/sim/incast.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;

constexpr size_t kBytes = 8 << 20;

TEST(random_loss_costs_little_more_than_the_lost_packets) {
  for (const Kind kind : {Kind::kWrite, Kind::kRead}) {
    const auto goodput = [&](double loss) {
      Network network(1);
      network.conditions.gbps = 10;
      Incast incast(network, 1, kBytes);
      network.conditions.loss = loss;
      return gbps(kBytes, incast.transfer_all(kind)[0]);
    };
    const double lossless = goodput(0);
    CHECK(lossless > 8.5);
    CHECK(goodput(0.01) > 0.95 * lossless);
    CHECK(goodput(0.1) > 0.8 * lossless);
  }
}

TEST(a_shallow_queue_is_filled_with_few_drops) {
  for (const Kind kind : {Kind::kWrite, Kind::kRead}) {
    for (const auto& [link_gbps, delay] : {std::pair{1.0, 10us}, {10.0, 10us}, {0.1, 500us}}) {
      Network network(1);
      network.conditions = {.delay = delay, .gbps = link_gbps, .queue_bytes = 64 << 10};
      Incast incast(network, 1, 4 * kBytes);
      CHECK(gbps(4 * kBytes, incast.transfer_all(kind)[0]) > 0.85 * link_gbps);
      CHECK(incast.resent_share() < 0.02);
    }
  }
}

TEST(ecn_marks_keep_a_queue_from_overflowing) {
  for (const Kind kind : {Kind::kWrite, Kind::kRead}) {
    Network network(1);
    network.conditions = {.gbps = 10, .queue_bytes = 128 << 10, .ecn_bytes = 32 << 10};
    Incast incast(network, 1, kBytes);
    incast.transfer_all(kind);  // Doubling the window at the start overshoots once.
    network.queue_drops = 0;
    CHECK(gbps(kBytes, incast.transfer_all(kind)[0]) > 8.5);
    CHECK(network.queue_drops == 0);
  }
}

TEST(eight_senders_share_a_link_fairly) {
  for (const size_t queue_bytes : {size_t{64} << 10, SIZE_MAX}) {
    Network network(1);
    network.conditions = {.gbps = 1, .queue_bytes = queue_bytes};
    Incast incast(network, 8, kBytes / 4);
    const std::vector<Duration> durations = incast.transfer_all(Kind::kWrite);
    CHECK(gbps(2 * kBytes, durations.back()) > 0.85);
    CHECK(durations.front() > 0.7 * durations.back());
    CHECK(incast.resent_share() < 0.1);
  }
}

TEST(a_bulk_transfer_keeps_a_deep_queue_short_for_another_users_registers) {
  Network network(1);
  network.conditions.gbps = 1;
  Incast incast(network, 1, kBytes);
  Host other(network, 50, 1);
  std::vector<uint8_t> data(kBytes);
  incast.hosts[0].requester->submit(transfer(Kind::kWrite, 0, data));
  while (!incast.hosts[0].requester->is_idle()) {
    const Time start = network.now();
    other.execute(command({{StepKind::kRead, ModelSlot::kDigest, 0}}));
    CHECK(network.now() - start < 1500us);
  }
}

TEST(a_long_path_is_filled_too) {
  Network network(1);
  network.conditions = {.loss = 0.01, .delay = 5ms, .gbps = 1};
  Incast incast(network, 1, 2 * kBytes);
  incast.transfer_all(Kind::kWrite);
  CHECK(gbps(2 * kBytes, incast.transfer_all(Kind::kWrite)[0]) > 0.7);
}

}  // namespace
}  // namespace isof::sim
