// Feeds a node and a busy host arbitrary datagrams, both as they are and with a valid CRC, so that
// the fuzzer reaches what lies behind the parser too.
#include <fuzzer/FuzzedDataProvider.h>

#include "crypto/crc32c.hpp"
#include "tests/sim/peers.hpp"

namespace isof::sim {
namespace {

constexpr uint32_t kNodePort = 1, kHostPort = 2;
constexpr Opcode kOpcodes[] = {
    Opcode::kWrite, Opcode::kRead,  Opcode::kReadResponse, Opcode::kAck,   Opcode::kCommand,
    Opcode::kReply, Opcode::kEvent, Opcode::kKeepAlive,    Opcode::kClose, Opcode::kChallenge};

std::vector<uint8_t> authentic_frame(FuzzedDataProvider& input, const Session& session,
                                     Direction direction, uint64_t number) {
  const size_t covered = kHeaderBytes + 4 * input.ConsumeIntegralInRange<size_t>(0, 16);
  std::vector<uint8_t> frame = input.ConsumeBytes<uint8_t>(covered);
  frame.resize(covered + kCrcBytes);
  Bth bth = Bth::load(frame.data());
  bth.opcode = input.PickValueInArray(kOpcodes);
  bth.header_version = bth.sealed = false;
  bth.connection =
      direction == Direction::kToNode ? session.accept.connection : session.connect.connection;
  bth.store(frame.data());
  if (bth.opcode == Opcode::kWrite || bth.opcode == Opcode::kRead) {
    Reth reth = Reth::load(&frame[Bth::kBytes]);
    reth.r_key ^= session.first_r_key();
    reth.store(&frame[Bth::kBytes]);
  }
  store_word(&frame[kNumberOffset], number);
  store_word(&frame[covered], ~crc32c(session.crc_seed(direction), {frame.data(), covered}));
  return frame;
}

void fuzz(FuzzedDataProvider& input) {
  Network network(1);
  NodeSettings settings = node_settings(4096);
  settings.window_packets = 64;
  Node node(network, kNodePort, settings);
  Host host(
      network, kHostPort, kNodePort,
      {.mode = Mode::kPlain, .protocol = input.ConsumeBool() ? Protocol::kIdma : Protocol::kIrdma});
  node.set_routes(1, {{.destination_id = 2, .via_id = 2, .port = kHostPort}});
  std::vector<uint8_t> written(2000), read(24);
  host.requester->submit(transfer(Request::Kind::kWrite, 0, written));
  host.requester->submit(run({3000, 1}, 30));
  host.requester->submit(command({{StepKind::kRead, ModelSlot::kDigest, 0}}));
  host.requester->submit(transfer(Request::Kind::kRead, 0, read));
  for (uint64_t number = 1000; input.remaining_bytes() > 0; ++number) {
    const bool to_node = input.ConsumeBool();
    network.send(
        {to_node ? kHostPort : kNodePort, to_node ? kNodePort : kHostPort,
         input.ConsumeBool()
             ? input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>())
             : authentic_frame(input, host.requester->session(),
                               to_node ? Direction::kToNode : Direction::kFromNode, number)});
    network.run_for(input.ConsumeIntegral<uint8_t>() * 200ns);
  }
  network.run_for(1ms);
}

}  // namespace
}  // namespace isof::sim

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  isof::sim::fuzz(input);
  return 0;
}
