#include "protocol/node_engine.hpp"

#include <algorithm>

namespace isof {

NodeEngine::NodeEngine(NodeSettings settings, const std::vector<Slot*>& slots)
    : settings_(std::move(settings)) {
  for (Slot* slot : slots) {
    slots_.emplace_back(*slot, router_, std::bind_front(&NodeEngine::dialer_settings, this));
  }
}

Dialer::Settings NodeEngine::dialer_settings(const Transfer& transfer, const Path& path) {
  // A node may have no entropy, but its boot and a counter never repeat.
  const auto new_nonce = [this] {
    return derive_key(settings_.key, {.purpose = Purpose::kNonce,
                                      .node = settings_.node,
                                      .boot = settings_.boot,
                                      .counter = ++nonces_});
  };
  std::vector<size_t> sizes = path == kLoopbackPath
                                  ? std::vector{settings_.max_payload_bytes + kOverheadBytes}
                                  : settings_.datagram_sizes(path.next_hop());
  // The probes measure what is left beside the routing header, which the payload allows for anyway.
  for (size_t& bytes : sizes) bytes -= path.routed_to ? RoutingHeader::kBytes : 0;
  const Route* const route = router_.find(path.routed_to);
  const bool may_be_plain = settings_.capabilities & Capability::kPlain && !path.routed_to;
  return {.path = path,
          .datagram_sizes = std::move(sizes),
          .key = transfer.key,
          .mode = may_be_plain ? transfer.mode : Mode::kSealed,
          .slot = transfer.slot,
          .new_nonce = new_nonce,
          .protocol = transfer.protocol,
          .credential = Credential::kGrant,
          .node = route ? route->node : 0,
          .boot = transfer.boot,
          .epoch = transfer.epoch,
          .source_id = router_.own_id()};
}

bool NodeEngine::handle(const Datagram& datagram, Time now, Outbox& out) {
  Router::Wrapper wrapped(router_, out);
  if (!Router::is_routed(datagram.bytes)) return deliver(datagram, now, wrapped);
  const uint64_t forwarded = router_.forwarded;
  const std::optional<Path> path = router_.handle(datagram, out);
  if (!path) return router_.forwarded != forwarded;
  return deliver({datagram.bytes.subspan(RoutingHeader::kBytes), *path, datagram.arrived,
                  datagram.ecn_marked || RoutingHeader::load(datagram.bytes.data()).congested},
                 now, wrapped);
}

bool NodeEngine::deliver(const Datagram& datagram, Time now, Outbox& out) {
  const std::optional<Frame> frame = parse_frame(datagram.bytes);
  if (!frame) return false;
  switch (frame->bth.opcode) {
    case Opcode::kHello:
    case Opcode::kConnect:
    case Opcode::kWrite:
    case Opcode::kRead:
    case Opcode::kCommand:
      return listener_.handle(*frame, datagram, now, out);
    case Opcode::kKeepAlive:
      listener_.handle(*frame, datagram, now, out);
      return false;
    case Opcode::kClose:  // Either end sends it.
      if (listener_.handle(*frame, datagram, now, out)) return false;
      break;
    default:
      break;
  }
  bool is_work = false;
  for (Tenancy& slot : slots_) is_work |= slot.shell.handle(*frame, datagram, now);
  return is_work;
}

bool NodeEngine::poll(Time now, Outbox& out) {
  Loopback loopback(looped_, out);
  Router::Wrapper wrapped(router_, loopback);
  for (std::vector<uint8_t>& bytes : std::exchange(looped_, {}))
    deliver({bytes, kLoopbackPath, now}, now, wrapped);
  listener_.poll(now, wrapped);
  bool has_more = false;
  for (Tenancy& slot : slots_) has_more |= slot.poll(now, wrapped);
  return has_more || !looped_.empty();
}

Time NodeEngine::deadline() const {
  Time earliest = listener_.deadline();
  for (const Tenancy& slot : slots_) earliest = std::min(earliest, slot.deadline());
  return earliest;
}

void NodeEngine::use_key(const Key& key, Outbox& out) {
  for (Tenancy& slot : slots_) {
    if (slot.is_managed(slot.shell.epoch())) slot.earlier_keys.push_back(settings_.key);
  }
  settings_.key = key;
  Router::Wrapper wrapped(router_, out);
  listener_.end_key_holders(wrapped);
}

void NodeEngine::shut_down(Time now, Outbox& out) {
  Loopback loopback(looped_, out);
  Router::Wrapper wrapped(router_, loopback);
  listener_.shut_down(wrapped);
  poll(now, out);
}

}  // namespace isof
