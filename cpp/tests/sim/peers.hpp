// The real engines as peers of the simulated network.
#pragma once

#include "protocol/dialer.hpp"
#include "protocol/node_engine.hpp"
#include "protocol/requester.hpp"
#include "tests/sim/model_slot.hpp"
#include "tests/sim/network.hpp"

namespace isof::sim {

inline constexpr Key kNodeKey{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

NodeSettings node_settings(uint64_t memory_bytes = 1 << 18);

class Node final : public Peer {
 public:
  Node(Network& network, uint32_t port, const NodeSettings& settings, size_t slot_count = 1);
  ~Node() override { network_.attach(port, nullptr); }

  void handle(const Datagram& datagram, Time now, Outbox& out) override;
  void poll(Time now, Outbox& out) override;
  Time deadline() const override;

  // Over an admin's connection, as a user would.
  void set_routes(uint32_t virtual_id, const std::vector<Route>& routes);

  const uint32_t port;
  std::vector<ModelSlot> slots;

 private:
  Network& network_;
  NodeEngine engine_;
};

class Host final : public Peer {
 public:
  // Runs the network until the handshake is over, and throws its Failure.
  Host(Network& network, uint32_t port, uint32_t node_port, Dialer::Settings settings = {});
  ~Host() override { network_.attach(port, nullptr); }

  void handle(const Datagram& datagram, Time now, Outbox& out) override;
  void poll(Time now, Outbox& out) override;
  Time deadline() const override;

  // Runs the network until the operation is complete.
  Completion await(OperationId id, Duration limit = 60s);
  Completion execute(Request request) { return await(requester->submit(std::move(request))); }

  uint32_t port;
  std::optional<Requester> requester;
  std::map<OperationId, Completion> completions;
  std::function<void(const Completion&)> on_completion;

 private:
  Network& network_;
  Path path_;
  Dialer dialer_;
};

Request transfer(Request::Kind kind, uint64_t address, MutableBytes host);
Request command(std::vector<Step> steps, Request::Kind kind = Request::Kind::kCommand);
Request run(Range range, uint32_t microseconds, bool fails = false);
Request reset(Request::Kind kind);

// SEND, RECEIVE or COPY.
Request copy_step(ShellRegister action, const Transfer& transfer);

bool failed_with(const Completion& completion, Error code, const std::string& words = "");

}  // namespace isof::sim
