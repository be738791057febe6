// Outages, restarts, refusals, cancels and failed runs, in virtual time.
#include <algorithm>

#include "tests/check.hpp"
#include "tests/sim/peers.hpp"
#include "tests/sim/recorder.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;

const Request kReadDigest = command({{StepKind::kRead, ModelSlot::kDigest, 0}});

struct Pair {
  explicit Pair(uint64_t seed = 1) : network(seed) {}

  Network network;
  std::optional<Node> node{std::in_place, network, 1, node_settings()};
  Host host{network, 2, 1};
  Requester& requester = *host.requester;
  std::vector<uint8_t> data = std::vector<uint8_t>(200'000, 7);
};

std::optional<Error> refusal(Network& network, Dialer::Settings settings = {}) {
  try {
    Host host(network, 9, 1, std::move(settings));
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure.code();
  }
}

TEST(a_short_outage_costs_only_time) {
  Pair pair;
  pair.network.conditions.loss = 1;
  const OperationId write = pair.requester.submit(transfer(Kind::kWrite, 0, pair.data));
  pair.network.run_for(3700ms);
  pair.network.conditions.loss = 0;
  CHECK(!pair.host.await(write, 200ms).failure);
  CHECK(std::ranges::count(pair.node->slots[0].memory, 7) == 200'000);
}

TEST(a_dead_node_is_reported_within_five_seconds_with_the_outcome_unknown) {
  Pair pair;
  pair.node.reset();
  const OperationId write = pair.requester.submit(transfer(Kind::kWrite, 0, pair.data));
  CHECK(failed_with(pair.host.await(write, 5s), Error::kUnreachable, "unknown"));
}

TEST(a_restarted_node_is_reported_as_such) {
  Pair pair;
  NodeSettings settings = node_settings();
  ++settings.boot;
  pair.node.emplace(pair.network, 1, settings);
  CHECK(failed_with(pair.host.execute(kReadDigest), Error::kRestarted));
}

TEST(an_idle_connection_lives_and_a_silent_one_expires) {
  Pair pair;
  pair.network.run_for(60s);
  CHECK(!pair.host.execute(kReadDigest).failure);
  pair.network.attach(2, nullptr);
  pair.network.run_for(9s);
  CHECK(pair.node->slots[0].state() == Slot::State::kLeased);
  pair.network.run_for(2s);
  CHECK(pair.node->slots[0].state() == Slot::State::kFree);
  pair.network.attach(2, &pair.host);
  CHECK(failed_with(pair.host.execute(kReadDigest), Error::kLeaseEnded, "expired"));
}

TEST(a_path_that_swallows_large_packets_is_an_error_and_no_hang) {
  for (const Kind kind : {Kind::kWrite, Kind::kRead}) {
    Pair pair;
    pair.network.conditions.mtu = 600;
    CHECK(failed_with(pair.host.execute(transfer(kind, 0, pair.data)), Error::kUnreachable, "MTU"));
  }
}

TEST(the_handshake_finds_the_largest_size_that_passes) {
  for (const size_t mtu : {1252, 1472, 8972}) {
    Network network(1);
    network.conditions.mtu = mtu;
    Node node(network, 1, node_settings());
    CHECK(Host(network, 2, 1).requester->session().accept.payload_bytes == payload_that_fits(mtu));
  }
}

TEST(the_handshake_refuses_with_a_reason) {
  Network network(1);
  CHECK(refusal(network) == Error::kUnreachable);
  NodeSettings settings = node_settings();
  settings.capabilities = 0;
  Node node(network, 1, settings);
  CHECK(refusal(network, {.key = Key{1}}) == Error::kAuthentication);
  CHECK(refusal(network, {.mode = Mode::kPlain}) == Error::kAuthentication);
  CHECK(!refusal(network));
  CHECK(refusal(network) == Error::kBusy);
}

TEST(replaying_a_whole_connection_changes_nothing) {
  Network network(1);
  Node node(network, 1, node_settings());
  std::vector<Packet> recorded;
  network.filter = [&](Packet& packet) {
    if (packet.to == 1) recorded.push_back(packet);
    return true;
  };
  Host host(network, 2, 1);
  std::vector<uint8_t> ones(5000, 1), twos(5000, 2);
  host.execute(transfer(Kind::kWrite, 0, ones));
  network.filter = nullptr;
  host.execute(transfer(Kind::kWrite, 0, twos));
  const auto replay = [&] {
    for (const Packet& packet : recorded) network.send(packet);
    network.run_for(10ms);
  };
  replay();
  CHECK(std::ranges::count(node.slots[0].memory, 2) == 5000);
  host.requester->close();
  network.run_for(10ms);
  replay();
  CHECK(node.slots[0].state() == Slot::State::kFree);
  CHECK(std::ranges::count(node.slots[0].memory, 0) == std::ssize(node.slots[0].memory));
}

TEST(a_sealed_command_takes_no_plain_reply) {
  Network network(1);
  Node node(network, 1, node_settings());
  Host host(network, 2, 1, {.mode = Mode::kPlain});
  const Session session = host.requester->session();
  const OperationId id = host.requester->submit(
      command({{StepKind::kWrite, uint32_t(ShellRegister::kLocalTicket), 0}}));
  Recorder forged;
  Channel(session, Direction::kFromNode, {}, 100)
      .send(forged, {.opcode = Opcode::kReply}, Reply{.msn = session.connect.first_sequence});
  network.send({1, 2, forged.datagrams[0]});
  CHECK(failed_with(host.await(id), Error::kAccess));
}

TEST(a_cancelled_write_lets_go_of_its_memory_and_a_later_one_wins) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    Pair pair(seed);
    pair.network.conditions = {.loss = 0.2, .straggling = 0.2};
    OperationId first;
    {
      std::vector<uint8_t> doomed(pair.data.size(), 9);
      first = pair.requester.submit(transfer(Kind::kWrite, 0, doomed));
      pair.network.run_for(Duration(pair.network.below(400'000)));
      pair.requester.cancel(first);
    }
    CHECK(!pair.host.execute(transfer(Kind::kWrite, 0, pair.data)).failure);
    pair.network.run_for(20ms);
    CHECK(std::ranges::count(pair.node->slots[0].memory, 7) == 200'000);
  }
}

TEST(a_run_behind_a_cancelled_write_gets_all_of_it_or_fails) {
  test::for_seeds(100, [](uint64_t seed) {
    Pair pair(seed);
    pair.network.conditions.loss = 0.2;
    std::vector<uint8_t> input(40'000, 9);
    const OperationId write = pair.requester.submit(transfer(Kind::kWrite, 0, input));
    const OperationId behind = pair.requester.submit(run({0, input.size()}, 1));
    pair.network.run_for(Duration(pair.network.below(200'000)));
    pair.requester.cancel(write);
    input = std::vector<uint8_t>();
    const bool has_failed = pair.host.await(behind).failure.has_value();
    CHECK(std::ranges::count(pair.node->slots[0].memory, 10) == (has_failed ? 0 : 40'000));
  });
}

TEST(knowing_of_one_failure_does_not_vouch_for_the_runs_that_it_skipped) {
  Pair pair;
  const OperationId bad = pair.requester.submit(run({0, 1}, 20, true));
  const OperationId skipped = pair.requester.submit(run({100, 1}, 20));
  pair.requester.acknowledge(pair.host.await(bad));
  const Completion unseen = pair.host.await(skipped);
  const Request read = transfer(Kind::kRead, 100, pair.data);
  CHECK(failed_with(pair.host.execute(read), Error::kKernel, "nothing was read"));
  pair.requester.acknowledge(unseen);
  CHECK(!pair.host.execute(read).failure);
}

TEST(a_failed_run_fails_what_was_queued_for_it_and_nothing_before) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Pair pair(seed);
    pair.network.conditions = {.loss = 0.3, .straggling = 0.1};
    const Range range{0, pair.data.size()};
    const OperationId good = pair.requester.submit(run(range, 20));
    const OperationId bad = pair.requester.submit(run(range, 20, true));
    const OperationId skipped = pair.requester.submit(run(range, 20));
    const OperationId read = pair.requester.submit(transfer(Kind::kRead, 0, pair.data));
    pair.requester.submit(reset(Kind::kReconfigure));
    const OperationId elsewhere = pair.requester.submit(run({range.end(), 1}, 0));
    CHECK(!pair.host.await(good).failure);
    CHECK(failed_with(pair.host.await(bad), Error::kKernel, "reported a failure"));
    CHECK(failed_with(pair.host.await(skipped), Error::kKernel, "nothing was done"));
    CHECK(failed_with(pair.host.await(read), Error::kKernel, "nothing was read"));
    CHECK(!pair.host.await(elsewhere).failure);
    CHECK(pair.node->slots[0].memory[0] == 2);
  }
}

TEST(what_a_failed_run_left_can_be_read_once_the_failure_is_known) {
  Pair pair;
  const Request read = transfer(Kind::kRead, 0, pair.data);
  const Completion failed = pair.host.execute(run({0, 1}, 20, true));
  CHECK(failed_with(pair.host.execute(read), Error::kKernel, "nothing was read"));
  pair.requester.acknowledge(failed);
  CHECK(!pair.host.execute(read).failure && pair.data[0] == 1);
}

TEST(an_abort_gets_past_a_full_queue_behind_an_endless_run) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    Pair pair(seed);
    pair.network.conditions = {.loss = 0.2, .straggling = 0.1};
    std::vector<OperationId> runs;
    for (int i = 0; i < 100; ++i) runs.push_back(pair.requester.submit(run({0, 1}, UINT32_MAX)));
    pair.network.run_for(500ms);
    CHECK(!pair.host.execute(reset(Kind::kAbort)).failure);
    for (const OperationId id : runs)
      CHECK(failed_with(pair.host.await(id, 0s), Error::kCancelled));
    CHECK(!pair.host.execute(run({0, 1}, 1)).failure);
    CHECK(pair.node->slots[0].memory[0] == 1);
  }
}

TEST(waiting_for_a_run_polls_nothing) {
  Pair pair;
  pair.requester.submit(run({0, 1}, 300'000));
  const OperationId second = pair.requester.submit(run({0, 1}, 1));
  CHECK(!pair.host.await(second).failure);
  CHECK(pair.requester.status().counters.packets_sent <= 5);
}

TEST(queued_runs_need_no_round_trip_each) {
  Pair pair;
  pair.network.conditions.delay = 10ms;
  const Time start = pair.network.now();
  OperationId last = 0;
  for (int i = 0; i < 50; ++i) last = pair.requester.submit(run({0, 1}, 1));
  CHECK(!pair.host.await(last).failure);
  CHECK(pair.network.now() - start < 25ms);
}

TEST(only_lost_packets_are_sent_again) {
  for (const Kind kind : {Kind::kWrite, Kind::kRead}) {
    Pair pair;
    uint64_t data_packets = 0, dropped = 0;
    pair.network.filter = [&](Packet& packet) {
      const bool drop = packet.bytes.size() > 1000 && ++data_packets % 10 == 0;
      dropped += drop;
      return !drop;
    };
    CHECK(!pair.host.execute(transfer(kind, 0, pair.data)).failure);
    const Counters counters = pair.requester.status().counters;
    CHECK(dropped > 10 && counters.retransmits + counters.probes <= dropped + 1);
  }
}

}  // namespace
}  // namespace isof::sim
