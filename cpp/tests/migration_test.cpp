// A connection follows its host to a new address, and nobody else to theirs.
#include <algorithm>

#include "tests/check.hpp"
#include "tests/sim/peers.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;

TEST(a_transfer_survives_changes_of_address) {
  test::for_seeds(40, [](uint64_t seed) {
    Network network(seed);
    Node node(network, 1, node_settings());
    Host host(network, 2, 1,
              {.mode = seed % 2 ? Mode::kPlain : Mode::kSealed,
               .protocol = seed % 3 ? Protocol::kIrdma : Protocol::kIdma});
    network.conditions = {.loss = 0.1, .straggling = 0.05, .gbps = 1};
    std::vector<uint8_t> written(200'000, 7), read(written.size());
    host.requester->submit(transfer(Kind::kWrite, 0, written));
    host.requester->submit(run({0, written.size()}, 100));
    const OperationId last = host.requester->submit(transfer(Kind::kRead, 0, read));
    for (int move = 0; move < 3; ++move) {
      network.run_for(Duration(network.below(1'000'000)));
      network.attach(host.port, nullptr);
      network.attach(++host.port, &host);
    }
    CHECK(!host.await(last).failure);
    CHECK(std::ranges::count(read, 8) == std::ssize(read));
    CHECK(host.requester->status().counters.migrations > 0);
  });
}

TEST(frames_resent_from_elsewhere_draw_only_small_challenges_there) {
  Network network(1);
  Node node(network, 1, node_settings());
  Host host(network, 2, 1);
  constexpr uint32_t kElsewhere = 9;
  size_t challenges = 0;
  // Each copy arrives before its original.
  network.filter = [&](Packet& packet) {
    if (packet.from == host.port) network.send({kElsewhere, 1, packet.bytes});
    if (packet.to == kElsewhere) {
      CHECK(Opcode(packet.bytes[0]) == Opcode::kChallenge &&
            packet.bytes.size() == kHeaderBytes + kTagBytes);
      ++challenges;
    }
    return true;
  };
  std::vector<uint8_t> data(200'000);
  CHECK(!host.execute(transfer(Kind::kRead, 0, data)).failure);
  CHECK(challenges > 0);
}

}  // namespace
}  // namespace isof::sim
