#include "tests/sim/cluster.hpp"

namespace isof::sim {

Cluster::Cluster(uint64_t seed, size_t size, Shape shape, const Dialer::Settings& settings)
    : network(seed) {
  for (size_t node = 0; node < size; ++node) {
    NodeSettings own = node_settings(kMemoryBytes);
    own.node += node;
    own.boot += node;
    nodes.emplace_back(std::in_place, network, id(node), own);
    if (shape == Shape::kLine) {
      std::vector<Route> routes;
      for (size_t to = 0; to < size; ++to) {
        if (to != node) routes.push_back(route(to, to < node ? node - 1 : node + 1));
      }
      nodes.back()->set_routes(id(node), routes);
    }
    hosts.emplace_back(network, 100 + id(node), id(node), settings);
  }
}

Transfer Cluster::grant(size_t from, size_t to, const Range& range) {
  const Session& session = requester(to).session();
  uint8_t context[GrantContext::kBytes];
  GrantContext{
      .source_node = from, .destination_node = to, .start = range.address, .length = range.bytes}
      .store(context);
  return {.start = range.address,
          .length = range.bytes,
          .serial = ++serial_,
          .key = derive_key(Key{7}, Bytes(context)),
          .boot = session.connect.boot,
          .epoch = session.accept.epoch,
          .slot = session.accept.slot,
          .protocol = session.connect.protocol,
          .mode = session.connect.mode,
          .virtual_id = session.accept.virtual_id,
          .port = id(to)};
}

Cluster::Copy Cluster::copy(size_t from, uint64_t start, size_t to, const Range& range) {
  Transfer transfer = grant(from, to, range);
  const OperationId receive = requester(to).submit(copy_step(ShellRegister::kReceive, transfer));
  transfer.start = start;
  return {from, to, requester(from).submit(copy_step(ShellRegister::kSend, transfer)), receive};
}

}  // namespace isof::sim
