#include "tests/sim/peers.hpp"

#include <algorithm>

namespace isof::sim {
namespace {

std::vector<Slot*> pointers(std::vector<ModelSlot>& slots) {
  std::vector<Slot*> all;
  for (Slot& slot : slots) all.push_back(&slot);
  return all;
}

Dialer::Settings with_defaults(Dialer::Settings settings, Network& network, const Path& path) {
  settings.path = path;
  if (settings.datagram_sizes.empty()) settings.datagram_sizes = {8972, 1472, 1252};
  if (!settings.key) settings.key = kNodeKey;
  if (!settings.new_nonce) {
    settings.new_nonce = [&network] {
      Block nonce;
      std::ranges::generate(nonce, [&] { return uint8_t(network.random()); });
      return nonce;
    };
  }
  return settings;
}

}  // namespace

NodeSettings node_settings(uint64_t memory_bytes) {
  return {.key = kNodeKey,
          .node = 0x1112131415161718,
          .boot = 0x2122232425262728,
          .capabilities = Capability::kPlain,
          .memory_bytes = memory_bytes,
          .window_bytes = 4 << 20,
          .max_payload_bytes = 8896,
          .datagram_sizes = [](const Path&) { return std::vector<size_t>{8972, 1472, 1252}; }};
}

Node::Node(Network& network, uint32_t port, const NodeSettings& settings, size_t slot_count)
    : port(port),
      slots(slot_count, ModelSlot(settings.memory_bytes)),
      network_(network),
      engine_(settings, pointers(slots)) {
  network.attach(port, this);
}

void Node::handle(const Datagram& datagram, Time now, Outbox& out) {
  for (ModelSlot& slot : slots) slot.advance(now);
  engine_.handle(datagram, now, out);
}

void Node::poll(Time now, Outbox& out) {
  for (ModelSlot& slot : slots) slot.advance(now);
  while (engine_.poll(now, out)) {
  }
}

Time Node::deadline() const {
  Time earliest = engine_.deadline();
  for (const ModelSlot& slot : slots) earliest = std::min(earliest, slot.deadline());
  return earliest;
}

void Node::set_routes(uint32_t virtual_id, const std::vector<Route>& routes) {
  Host admin(network_, 60'000, port, {.credential = Credential::kAdmin});
  std::vector<uint8_t> table(routes.size() * Route::kBytes);
  for (size_t i = 0; i < routes.size(); ++i) routes[i].store(&table[i * Route::kBytes]);
  Request write = transfer(Request::Kind::kWrite, 0, table);
  write.region = Region::kRoutes;
  admin.requester->submit(write);
  const Completion applied = admin.execute(command(
      {{StepKind::kWrite, uint32_t(AdminRegister::kVirtualId), virtual_id},
       {StepKind::kWrite, uint32_t(AdminRegister::kApplyRoutes), uint32_t(routes.size())}}));
  if (applied.failure) throw *applied.failure;
}

Host::Host(Network& network, uint32_t port, uint32_t node_port, Dialer::Settings settings)
    : port(port),
      network_(network),
      path_{.port = node_port},
      dialer_(with_defaults(std::move(settings), network, path_), network.now()) {
  network.attach(port, this);
  try {
    network.run_until([&] { return dialer_.done(); }, 1h);
  } catch (const Failure&) {
    network.attach(port, nullptr);
    throw;
  }
  requester.emplace(Requester::Settings{dialer_.session(), path_, dialer_.round_trip(), 4 << 20},
                    network.now());
}

void Host::handle(const Datagram& datagram, Time now, Outbox&) {
  requester ? requester->handle(datagram, now) : dialer_.handle(datagram, now);
}

void Host::poll(Time now, Outbox& out) {
  if (!requester) return dialer_.poll(now, out);
  while (requester->poll(now, out)) {
  }
  while (std::optional<Completion> completion = requester->take_completion()) {
    if (on_completion) on_completion(*completion);
    completions.emplace(completion->id, std::move(*completion));
  }
}

Time Host::deadline() const { return requester ? requester->deadline() : dialer_.deadline(); }

Completion Host::await(OperationId id, Duration limit) {
  if (!network_.run_until([&] { return completions.contains(id); }, limit)) {
    throw std::logic_error("operation " + std::to_string(id) + " never completed");
  }
  return std::move(completions.extract(id).mapped());
}

Request transfer(Request::Kind kind, uint64_t address, MutableBytes host) {
  return {.kind = kind, .range = {address, host.size()}, .host = host.data()};
}

Request command(std::vector<Step> steps, Request::Kind kind) {
  return {.kind = kind, .steps = std::move(steps)};
}

Request run(Range range, uint32_t microseconds, bool fails) {
  return {.kind = Request::Kind::kRun,
          .steps = {{StepKind::kWrite, ModelSlot::kRunAddress, uint32_t(range.address)},
                    {StepKind::kWrite, ModelSlot::kRunBytes, uint32_t(range.bytes)},
                    {StepKind::kWrite, ModelSlot::kRunMicroseconds, microseconds},
                    {StepKind::kWrite, ModelSlot::kRunFails, fails}},
          .inputs = {range},
          .outputs = {range}};
}

Request reset(Request::Kind kind) {
  return command({{StepKind::kWrite, uint32_t(ShellRegister::kReset), 1}}, kind);
}

Request copy_step(ShellRegister action, const Transfer& transfer) {
  uint8_t parameters[Transfer::kBytes];
  transfer.store(parameters);
  Request request{.kind = Request::Kind::kCopy};
  for (uint32_t at = 0; at < sizeof parameters; at += 4) {
    request.steps.push_back({StepKind::kWrite, uint32_t(ShellRegister::kParameters) + at,
                             load_word<uint32_t>(parameters + at)});
  }
  request.steps.push_back({StepKind::kWrite, uint32_t(action), 1});
  (action == ShellRegister::kReceive ? request.outputs : request.inputs)
      .push_back({transfer.start, transfer.length});
  if (action == ShellRegister::kCopy)
    request.outputs.push_back({transfer.copy_to, transfer.length});
  return request;
}

bool failed_with(const Completion& completion, Error code, const std::string& words) {
  return completion.failure && completion.failure->code() == code &&
         std::string(completion.failure->what()).find(words) != std::string::npos;
}

}  // namespace isof::sim
