// Copies between nodes, their grants, and the relays that carry them.
#include <algorithm>

#include "tests/check.hpp"
#include "tests/sim/cluster.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;
using Shape = Cluster::Shape;

constexpr Range kRange{1000, 20'000};

ptrdiff_t count(Cluster& cluster, size_t node, uint8_t value) {
  return std::ranges::count(cluster.memory(node), value);
}

bool succeeds(Cluster& cluster, const Cluster::Copy& copy) {
  return !cluster.hosts[copy.from].await(copy.send).failure &&
         !cluster.hosts[copy.to].await(copy.receive).failure;
}

// Returns the send's syndrome, and the virtual id of the node that it blames.
std::pair<Syndrome, uint32_t> failure_of(Cluster& cluster, const Cluster::Copy& copy) {
  const Completion send = cluster.hosts[copy.from].await(copy.send, 5s);
  return {send.syndrome, send.values.size() > 1 ? send.values[1] : 0};
}

void play_random_copies(uint64_t seed) {
  Cluster cluster(seed, 4, seed % 2 ? Shape::kLine : Shape::kDirect,
                  {.mode = seed % 3 ? Mode::kSealed : Mode::kPlain,
                   .protocol = seed % 5 ? Protocol::kIrdma : Protocol::kIdma});
  Network& network = cluster.network;
  network.conditions = {.loss = 0.04 * double(seed % 4), .duplication = 0.05, .straggling = 0.03};
  std::vector model(4, std::vector<uint8_t>(Cluster::kMemoryBytes));
  for (size_t node = 0; node < 4; ++node) {
    std::ranges::generate(model[node], [&] { return uint8_t(network.random()); });
    cluster.memory(node) = model[node];
    cluster.hosts[node].on_completion = [](const Completion& done) {
      if (done.failure) throw *done.failure;
    };
  }
  // A few fixed ranges, so that grants are used again and operations collide.
  const auto some_start = [&] { return 4000 * network.below(4); };
  std::deque<std::pair<std::vector<uint8_t>, std::vector<uint8_t>>> reads;
  for (int i = 0; i < 60; ++i) {
    const size_t node = network.below(4), other = (node + 1 + network.below(3)) % 4;
    const Range range{some_start(), 9001 * network.below(3)};
    const auto bytes = std::span(model[node]).subspan(range.address, range.bytes);
    if (network.chance(0.5)) {
      const uint64_t start = some_start();
      std::copy_n(&model[other][start], range.bytes, bytes.begin());
      cluster.copy(other, start, node, range);
    } else if (network.chance(0.6)) {
      for (uint8_t& byte : bytes) ++byte;
      cluster.requester(node).submit(run(range, uint32_t(network.below(2000))));
    } else {
      reads.emplace_back(std::vector<uint8_t>(range.bytes),
                         std::vector(bytes.begin(), bytes.end()));
      cluster.requester(node).submit(transfer(Kind::kRead, range.address, reads.back().first));
    }
    if (network.chance(0.2)) network.run_for(Duration(network.below(2'000'000)));
  }
  const auto is_idle = [](const Host& host) { return host.requester->is_idle(); };
  CHECK(network.run_until([&] { return std::ranges::all_of(cluster.hosts, is_idle); }, 120s));
  network.run_for(20ms);
  for (size_t node = 0; node < 4; ++node) CHECK(cluster.memory(node) == model[node]);
  for (const auto& [got, expected] : reads) CHECK(got == expected);
}

TEST(random_copies_runs_and_reads_match_the_model) { test::for_seeds(60, play_random_copies); }

TEST(a_chain_runs_to_its_end_while_the_hosts_are_cut_off) {
  Cluster cluster(1, 3, Shape::kDirect);
  for (size_t node = 0; node < 3; ++node) {
    cluster.requester(node).submit(run(kRange, 5000));
    if (node < 2) cluster.copy(node, kRange.address, node + 1, kRange);
  }
  std::vector<uint8_t> result(1000);
  cluster.requester(2).submit(transfer(Kind::kRead, kRange.address, result));
  cluster.network.run_for(1ms);
  cluster.network.filter = [](Packet& packet) { return packet.from < 100; };
  cluster.network.run_for(100ms);
  CHECK(count(cluster, 2, 3) == kRange.bytes);
  CHECK(std::ranges::count(result, 3) == 1000);
}

TEST(a_send_longer_than_its_grant_is_refused) {
  Cluster cluster(1, 2, Shape::kDirect);
  std::ranges::fill(cluster.memory(0), 7);
  Transfer transfer = cluster.grant(0, 1, kRange);
  cluster.requester(1).submit(copy_step(ShellRegister::kReceive, transfer));
  ++transfer.length;
  CHECK(cluster.hosts[0].execute(copy_step(ShellRegister::kSend, transfer)).syndrome ==
        Syndrome::kPeerRefused);
  CHECK(count(cluster, 1, 7) == 0);
}

TEST(the_destination_holds_a_sender_to_its_grant) {
  const auto attempt = [](Kind kind, Range range, uint32_t serial_error = 0) {
    Cluster cluster(1, 2, Shape::kDirect);
    const Transfer grant = cluster.grant(0, 1, kRange);
    cluster.requester(1).submit(copy_step(ShellRegister::kReceive, grant));
    Host sender(cluster.network, 50, 2,
                {.key = grant.key,
                 .slot = 0,
                 .credential = Credential::kGrant,
                 .boot = grant.boot,
                 .epoch = grant.epoch});
    // An honest engine would refuse the range by itself.
    Session session = sender.requester->session();
    session.accept.memory_bytes = UINT32_MAX;
    sender.requester.emplace(Requester::Settings{session, {.port = 2}, 20us, 1 << 20},
                             cluster.network.now());
    std::vector<uint8_t> data(range.bytes, 7);
    sender.requester->submit(command(
        {{StepKind::kWrite, uint32_t(GrantRegister::kBegin), grant.serial + serial_error}}));
    sender.requester->submit(transfer(kind, range.address, data));
    cluster.network.run_for(10ms);
    CHECK(!cluster.hosts[1].requester->has_failed());
    return std::pair(sender.requester->has_failed(), count(cluster, 1, 7));
  };
  CHECK(attempt(Kind::kWrite, {kRange.bytes - 8, 8}) == std::pair(false, ptrdiff_t{8}));
  CHECK(attempt(Kind::kWrite, {kRange.bytes - 7, 8}) == std::pair(true, ptrdiff_t{0}));
  CHECK(attempt(Kind::kRead, {0, 8}).first);
  CHECK(attempt(Kind::kWrite, {0, 8}, 1).second == 0);
}

TEST(a_grant_ends_with_the_destinations_lease) {
  Cluster cluster(1, 2, Shape::kDirect);
  CHECK(succeeds(cluster, cluster.copy(0, 0, 1, kRange)));
  std::ranges::fill(cluster.memory(0), 7);
  const Transfer grant = cluster.grant(0, 1, kRange);
  cluster.requester(1).close();
  cluster.network.run_for(1ms);
  Host next_user(cluster.network, 50, 2);
  next_user.requester->submit(copy_step(ShellRegister::kReceive, grant));
  CHECK(cluster.hosts[0].execute(copy_step(ShellRegister::kSend, grant)).syndrome ==
        Syndrome::kPeerRefused);
  CHECK(count(cluster, 1, 7) == 0);
}

TEST(a_copy_stops_when_the_sources_lease_ends) {
  Cluster cluster(1, 2, Shape::kDirect);
  cluster.network.conditions.gbps = 0.01;
  std::ranges::fill(cluster.memory(0), 7);
  const Cluster::Copy copy = cluster.copy(0, 0, 1, {0, Cluster::kMemoryBytes});
  CHECK(cluster.network.run_until([&] { return cluster.memory(1)[0] == 7; }, 1s));
  cluster.requester(0).close();
  CHECK(cluster.hosts[1].await(copy.receive, 1s).syndrome == Syndrome::kPeerRefused);
  CHECK(cluster.memory(1).back() == 0);
}

TEST(relays_carry_only_sealed_frames_and_only_between_neighbours) {
  Cluster cluster(1, 4, Shape::kLine, {.mode = Mode::kPlain});
  std::ranges::fill(cluster.memory(0), 7);
  size_t relayed_bytes = 0;
  cluster.network.filter = [&](Packet& packet) {
    if (packet.from > 100 || packet.to > 100) return true;
    CHECK(packet.from == packet.to + 1 || packet.to == packet.from + 1);
    CHECK(std::search_n(packet.bytes.begin(), packet.bytes.end(), 16, 7) == packet.bytes.end());
    if (packet.from == 2 && packet.to == 3) relayed_bytes += packet.bytes.size();
    return true;
  };
  CHECK(succeeds(cluster, cluster.copy(0, 0, 3, kRange)));
  CHECK(count(cluster, 3, 7) == kRange.bytes && relayed_bytes > kRange.bytes);
}

TEST(a_mark_before_a_relay_reaches_the_sender) {
  Cluster cluster(1, 3, Shape::kLine);
  bool is_passed_on = false;
  cluster.network.filter = [&](Packet& packet) {
    packet.ecn_marked = packet.from == 1 && packet.to == 2;
    if (packet.from == 2 && packet.to == 3)
      is_passed_on = RoutingHeader::load(packet.bytes.data()).congested;
    return true;
  };
  CHECK(succeeds(cluster, cluster.copy(0, 0, 2, kRange)) && is_passed_on);
}

TEST(a_send_to_where_no_node_answers_sends_little) {
  Cluster cluster(1, 2, Shape::kDirect);
  Transfer transfer = cluster.grant(0, 1, kRange);
  transfer.port = 9;
  size_t bytes = 0;
  cluster.network.filter = [&](Packet& packet) {
    if (packet.to == 9) bytes += packet.bytes.size();
    return true;
  };
  CHECK(cluster.hosts[0].execute(copy_step(ShellRegister::kSend, transfer)).syndrome ==
        Syndrome::kPeerSilent);
  CHECK(bytes > 0 && bytes < 4000);
}

TEST(a_sealed_receive_admits_no_plain_sender) {
  Cluster cluster(1, 2, Shape::kDirect);
  Transfer transfer = cluster.grant(0, 1, kRange);
  cluster.requester(1).submit(copy_step(ShellRegister::kReceive, transfer));
  transfer.mode = Mode::kPlain;
  CHECK(cluster.hosts[0].execute(copy_step(ShellRegister::kSend, transfer)).syndrome ==
        Syndrome::kPeerRefused);
}

TEST(a_relay_ignores_strangers) {
  Cluster cluster(1, 3, Shape::kLine);
  cluster.nodes[1]->set_routes(2, {Cluster::route(2, 2)});
  CHECK(failure_of(cluster, cluster.copy(0, 0, 2, kRange)) ==
        std::pair(Syndrome::kRelaySilent, 2u));
}

TEST(the_dead_node_of_a_route_is_named_and_others_carry_on) {
  for (const size_t dead : {1, 2, 3}) {
    for (const bool is_warm : {false, true}) {
      Cluster cluster(1, 4, Shape::kLine);
      if (is_warm) CHECK(succeeds(cluster, cluster.copy(0, 0, 3, kRange)));
      const Cluster::Copy copy = cluster.copy(0, 0, 3, kRange);
      cluster.nodes[dead].reset();
      CHECK(
          failure_of(cluster, copy) ==
          std::pair(dead == 3 ? Syndrome::kPeerSilent : Syndrome::kRelaySilent, Cluster::id(dead)));
      CHECK(!cluster.hosts[0].execute(run(kRange, 1)).failure);
    }
  }
}

TEST(a_missing_route_is_named) {
  Cluster cluster(1, 4, Shape::kLine);
  cluster.nodes[2]->set_routes(3, {Cluster::route(0, 1), Cluster::route(1, 1)});
  CHECK(failure_of(cluster, cluster.copy(0, 0, 3, kRange)) == std::pair(Syndrome::kNoRoute, 3u));
}

TEST(the_hop_limit_ends_a_loop) {
  Cluster cluster(1, 4, Shape::kLine);
  cluster.nodes[2]->set_routes(3, {Cluster::route(0, 1), Cluster::route(3, 1)});
  const Cluster::Copy copy = cluster.copy(0, 0, 3, kRange);
  CHECK(failure_of(cluster, copy).first == Syndrome::kHopLimit);
  cluster.network.run_for(1s);
  cluster.network.filter = [](Packet& packet) {
    CHECK(packet.from > 100 || packet.to > 100);
    return true;
  };
  cluster.network.run_for(1s);
}

}  // namespace
}  // namespace isof::sim
