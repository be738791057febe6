// Random operations through a bad network must do what they do one by one on a plain model.
#include <algorithm>
#include <utility>

#include "tests/check.hpp"
#include "tests/sim/peers.hpp"

namespace isof::sim {
namespace {

using Kind = Request::Kind;

constexpr size_t kMemoryBytes = 1 << 17;
// Runs stay in the upper half and peeks in the lower, since a register access doesn't wait for a
// run.
constexpr size_t kHalf = kMemoryBytes / 2;

Conditions random_conditions(Network& network) {
  const auto pick = [&](auto... choices) {
    return std::array{choices...}[network.below(sizeof...(choices))];
  };
  return {.loss = pick(0.0, 0.01, 0.1, 0.25),
          .duplication = pick(0.0, 0.1),
          .corruption = pick(0.0, 0.02),
          .straggling = pick(0.0, 0.05),
          .delay = pick(5us, 100us, 20'000us),
          .jitter = pick(0us, 0us, 30us, 500us),
          .mtu = pick(size_t{1252}, size_t{1472}, size_t{8972}),
          .gbps = pick(1.0, 100.0),
          .queue_bytes = pick(size_t{1} << 16, SIZE_MAX),
          .ecn_bytes = pick(size_t{1} << 14, SIZE_MAX)};
}

NodeSettings random_node(Network& network) {
  NodeSettings settings = node_settings(kMemoryBytes);
  if (network.chance(0.3)) {  // As small as a gateware shell's.
    settings.window_packets = 8;
    settings.cached_replies = 3;
  }
  return settings;
}

class Trial {
 public:
  explicit Trial(uint64_t seed) : network_(seed), node_(network_, 1, random_node(network_)) {
    network_.conditions = random_conditions(network_);
    // Only the UDP checksum protects discovery, and this network has none.
    const double corruption = std::exchange(network_.conditions.corruption, 0);
    host_.emplace(
        network_, 2, 1,
        Dialer::Settings{.mode = network_.chance(0.5) ? Mode::kPlain : Mode::kSealed,
                         .first_sequence = 0xFFFFFF - uint32_t(network_.below(100)),
                         .protocol = network_.chance(0.3) ? Protocol::kIdma : Protocol::kIrdma});
    network_.conditions.corruption = corruption;
    host_->on_completion = [this](const Completion& completion) { verify(completion); };
  }

  void play(int operations) {
    for (int i = 0; i < operations; ++i) {
      submit_random();
      if (network_.chance(0.3)) network_.run_for(Duration(network_.below(300'000)));
      if (network_.chance(0.05)) cancel_a_read();
      if (network_.chance(0.02)) drain();
    }
    drain();
    network_.run_for(100ms);  // Stragglers must change nothing.
    CHECK(node_.slots[0].memory == model_.memory);
  }

 private:
  // A host buffer is freed with its expectation, so ASan sees any later use of it.
  struct Expectation {
    Kind kind{};
    std::vector<uint8_t> host, bytes;
    std::vector<uint32_t> values;
    bool fails = false;
  };

  Range random_range(size_t from) {
    const uint64_t address = from + network_.below(kMemoryBytes - from);
    const uint64_t most = network_.chance(0.5) ? 3000 : 60'000;
    return {address, network_.below(std::min(most, kMemoryBytes - address) + 1)};
  }

  void submit(Request request, Expectation expectation) {
    expectation.kind = request.kind;
    expected_.emplace(host_->requester->submit(std::move(request)), std::move(expectation));
  }

  void submit_transfer(Kind kind) {
    const Range range = random_range(0);
    const auto in_model = model_.memory.begin() + ptrdiff_t(range.address);
    Expectation expectation{.host = std::vector<uint8_t>(range.bytes)};
    if (kind == Kind::kWrite) {
      std::ranges::generate(expectation.host, [byte = network_.random()]() mutable {
        return uint8_t((byte = byte * 6364136223846793005 + 1) >> 56);
      });
      std::ranges::copy(expectation.host, in_model);
    }
    expectation.bytes.assign(in_model, in_model + ptrdiff_t(range.bytes));
    const Request request = transfer(kind, range.address, expectation.host);
    submit(request, std::move(expectation));
  }

  Step random_step(bool may_read) {
    if (network_.chance(0.02)) return {StepKind::kWrite, 0x100, 0};
    if (may_read && network_.chance(0.5)) return {StepKind::kRead, ModelSlot::kDigest, 0};
    return {StepKind::kWrite, network_.chance(0.5) ? ModelSlot::kDigest : ModelSlot::kPeek,
            uint32_t(network_.below(kHalf))};
  }

  void submit_command(Kind kind) {
    std::vector<Step> steps(1 + network_.below(4));
    std::ranges::generate(steps, [&] { return random_step(kind == Kind::kCommand); });
    Expectation expectation;
    for (const Step& step : steps) {
      if (step.kind == StepKind::kRead) {
        model_.read_register(step.offset, expectation.values.emplace_back());
      } else if (model_.write_register(step.offset, step.value) != Syndrome::kOk) {
        expectation.fails = true;
        break;
      }
    }
    submit(command(steps, kind), std::move(expectation));
  }

  void submit_run() {
    const Range range = random_range(kHalf);
    for (size_t at = 0; at < range.bytes; ++at) ++model_.memory[range.address + at];
    submit(run(range, uint32_t(network_.below(400))), {.values = {++runs_}});
  }

  void submit_move() {
    const Range range = random_range(kHalf);
    const uint64_t to = kHalf + network_.below(kHalf - range.bytes + 1);
    std::memmove(model_.memory.data() + to, model_.memory.data() + range.address, range.bytes);
    submit(copy_step(ShellRegister::kCopy, {range.address, range.bytes, to}), {});
  }

  void submit_interrupt() {
    submit(command({{StepKind::kWrite, ModelSlot::kRaise, 1}}, Kind::kPost), {});
    submit({.kind = Kind::kInterrupt}, {.values = {++interrupts_}});
  }

  void submit_random() {
    const uint64_t choice = network_.below(21);
    if (choice == 20) return submit_move();
    if (choice < 6) return submit_transfer(Kind::kWrite);
    if (choice < 10) return submit_transfer(Kind::kRead);
    if (choice < 13) return submit_command(Kind::kCommand);
    if (choice < 16) return submit_command(Kind::kPost);
    return choice < 19 ? submit_run() : submit_interrupt();
  }

  void cancel_a_read() {
    const auto found = std::ranges::find(expected_, Kind::kRead,
                                         [](const auto& entry) { return entry.second.kind; });
    if (found == expected_.end()) return;
    host_->requester->cancel(found->first);
    expected_.erase(found);
  }

  void verify(const Completion& completion) {
    const auto entry = expected_.extract(completion.id);
    CHECK(entry);
    const Expectation& expectation = entry.mapped();
    if (completion.failure && !expectation.fails) throw *completion.failure;
    CHECK(completion.failure.has_value() == expectation.fails);
    CHECK(completion.values == expectation.values);
    CHECK(expectation.host == expectation.bytes);
  }

  void drain() {
    CHECK(network_.run_until([&] { return expected_.empty(); }, 600s));
    CHECK(node_.slots[0].memory == model_.memory);
  }

  Network network_;
  Node node_;
  std::optional<Host> host_;
  ModelSlot model_{kMemoryBytes};
  uint32_t runs_ = 0, interrupts_ = 0;
  std::map<OperationId, Expectation> expected_;
};

TEST(random_operations_match_the_model) {
  test::for_seeds(150, [](uint64_t seed) { Trial(seed).play(300); });
}

}  // namespace
}  // namespace isof::sim
