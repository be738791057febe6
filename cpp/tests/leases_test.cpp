// A node enforces its manager's leases and subnets by itself.
#include <algorithm>

#include "tests/check.hpp"
#include "tests/sim/cluster.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;

const Request kReadDigest = command({{StepKind::kRead, ModelSlot::kDigest, 0}});

struct Managed {
  bool order(AdminRegister action, uint32_t epoch, Duration term = 300s, uint32_t slot = 0) {
    const auto write = [](AdminRegister name, uint32_t value) {
      return Step{StepKind::kWrite, uint32_t(name), value};
    };
    return !admin
                .execute(
                    command({write(AdminRegister::kSlot, slot), write(AdminRegister::kEpoch, epoch),
                             write(action, uint32_t(term / 1ms))}))
                .failure;
  }

  Dialer::Settings ticket(uint32_t epoch, bool is_visitor = false) const {
    const KeyContext lease{
        .purpose = Purpose::kLease, .epoch = epoch, .node = settings.node, .boot = settings.boot};
    return {.key = derive_key(kNodeKey, lease),
            .slot = 0,
            .credential = Credential::kLease,
            .boot = settings.boot,
            .epoch = epoch,
            .is_visitor = is_visitor};
  }

  std::optional<Error> refusal(const Dialer::Settings& ticket) {
    try {
      Host host(network, 99, 1, ticket);
      return std::nullopt;
    } catch (const Failure& failure) {
      return failure.code();
    }
  }

  bool is_leased() const { return node.slots[0].state() == Slot::State::kLeased; }

  Network network{1};
  NodeSettings settings = node_settings();
  Node node{network, 1, settings, 2};
  Host admin{network, 2, 1, {.credential = Credential::kAdmin}};
};

TEST(a_leases_key_opens_only_its_slot_and_epoch) {
  Managed pool;
  CHECK(pool.refusal(pool.ticket(1)) == Error::kLeaseEnded);
  CHECK(pool.order(AdminRegister::kBeginHeldLease, 1) &&
        pool.order(AdminRegister::kBeginLease, 1, 300s, 1));
  Dialer::Settings other_slot = pool.ticket(1), as_admin = pool.ticket(1),
                   next_epoch = pool.ticket(1);
  other_slot.slot = 1;
  as_admin.credential = Credential::kAdmin;
  next_epoch.epoch = 2;
  CHECK(pool.refusal(other_slot) == Error::kAuthentication);
  CHECK(pool.refusal(as_admin) == Error::kAuthentication);
  CHECK(pool.refusal({}) == Error::kBusy);
  CHECK(!pool.refusal(pool.ticket(1)));
  CHECK(pool.order(AdminRegister::kEndLease, 1) && pool.order(AdminRegister::kBeginLease, 2));
  CHECK(pool.refusal(pool.ticket(1)) == Error::kLeaseEnded);
  CHECK(pool.refusal(next_epoch) == Error::kAuthentication);
}

TEST(an_order_for_another_epoch_changes_nothing) {
  Managed pool;
  CHECK(!pool.order(AdminRegister::kBeginLease, 2) && !pool.is_leased());
  CHECK(pool.order(AdminRegister::kBeginHeldLease, 1));
  CHECK(!pool.order(AdminRegister::kBeginLease, 2) && !pool.order(AdminRegister::kEndLease, 0));
  CHECK(!pool.order(AdminRegister::kEndLease, 1, 0s, 2) && pool.is_leased());
}

TEST(a_lease_ends_with_its_term_unless_renewed) {
  Managed pool;
  CHECK(pool.order(AdminRegister::kBeginLease, 1, 60s));
  Host host(pool.network, 3, 1, pool.ticket(1));
  pool.network.run_for(50s);
  CHECK(pool.order(AdminRegister::kRenewLease, 1, 60s));
  pool.network.attach(pool.admin.port, nullptr);
  pool.network.run_for(59s);
  CHECK(!host.execute(kReadDigest).failure);
  pool.network.run_for(2s);
  CHECK(!pool.is_leased() && host.requester->has_failed());
}

TEST(a_lease_that_nobody_claims_ends_unless_it_is_held) {
  for (const bool is_held : {false, true}) {
    Managed pool;
    CHECK(pool.order(is_held ? AdminRegister::kBeginHeldLease : AdminRegister::kBeginLease, 1));
    pool.network.run_for(11s);
    CHECK(pool.is_leased() == is_held);
  }
}

TEST(a_write_that_arrives_with_the_end_of_its_lease_places_nothing) {
  Managed pool;
  CHECK(pool.order(AdminRegister::kBeginLease, 1));
  Host host(pool.network, 3, 1, pool.ticket(1));
  std::vector<uint8_t> data(200'000, 7);
  const OperationId write = host.requester->submit(transfer(Kind::kWrite, 0, data));
  CHECK(pool.order(AdminRegister::kEndLease, 1));
  CHECK(failed_with(host.await(write), Error::kLeaseEnded, "revoked"));
  CHECK(std::ranges::count(pool.node.slots[0].memory, 7) == 0);
}

TEST(a_held_lease_waits_for_a_stopped_program_until_another_takes_over) {
  Managed pool;
  CHECK(pool.order(AdminRegister::kBeginHeldLease, 1));
  Host first(pool.network, 3, 1, pool.ticket(1));
  CHECK(!first.execute(command({{StepKind::kWrite, ModelSlot::kRaise, 1}})).failure);
  CHECK(pool.refusal(pool.ticket(1)) == Error::kBusy);
  pool.network.attach(3, nullptr);
  pool.network.run_for(100s);
  pool.network.attach(3, &first);
  CHECK(!first.execute(run({0, 1}, 1)).failure);

  // It stops again, in the middle of a copy.
  first.requester->submit(copy_step(ShellRegister::kReceive, {.length = 8}));
  pool.network.run_for(1ms);
  pool.network.attach(3, nullptr);
  Host second(pool.network, 4, 1, pool.ticket(1));
  CHECK(!second.execute(copy_step(ShellRegister::kCopy, {0, 1, 1})).failure);
  CHECK(!second.execute(run({1, 1}, 1)).failure && pool.node.slots[0].memory[1] == 2);
  CHECK(second.requester->status().signals.interrupts == 0);
  pool.network.attach(3, &first);
  CHECK(failed_with(first.execute(kReadDigest), Error::kLeaseEnded, "took the lease over"));
}

TEST(a_visitor_keeps_a_lease_between_programs_but_starts_nothing) {
  Managed pool;
  CHECK(pool.order(AdminRegister::kBeginLease, 1));
  Host visitor(pool.network, 3, 1, pool.ticket(1, true));
  Host program(pool.network, 4, 1, pool.ticket(1));
  CHECK(failed_with(visitor.execute(run({0, 1}, 1)), Error::kAccess));
  program.requester->close();
  pool.network.run_for(60s);
  CHECK(!visitor.execute(kReadDigest).failure);
  pool.network.attach(3, nullptr);
  pool.network.run_for(11s);
  CHECK(!pool.is_leased());
}

TEST(either_node_refuses_a_copy_between_subnets) {
  for (const size_t strict : {0, 1}) {
    Cluster cluster(1, 2, Cluster::Shape::kLine);
    Route route = Cluster::route(1 - strict, 1 - strict);
    route.transit_only = true;
    cluster.nodes[strict]->set_routes(Cluster::id(strict), {route});
    std::ranges::fill(cluster.memory(0), 7);
    const Completion send = cluster.hosts[0].await(cluster.copy(0, 0, 1, {0, 100}).send);
    CHECK(send.syndrome == (strict == 0 ? Syndrome::kOutsideSubnet : Syndrome::kPeerRefused));
    CHECK(cluster.memory(1)[0] == 0);
  }
}

}  // namespace
}  // namespace isof::sim
