#include "protocol/listener.hpp"

#include <algorithm>

#include "protocol/admin_console.hpp"

namespace isof {
namespace {

// Enough that a client that was suspended for a while still learns why its lease ended.
constexpr size_t kEndedConnectionsKept = 16;

// Connections under grants and admins' ones, which hold no slot.
constexpr size_t kMaxGuests = 512;

uint32_t connection_for(uint64_t counter) { return counter & 0xFFFFFF; }

}  // namespace

bool Listener::handle(const Frame& frame, const Datagram& datagram, Time now, Outbox& out) {
  if (frame.bth.opcode == Opcode::kHello) {
    // As long as the question, so that it tests the way back and amplifies nothing.
    const size_t bytes =
        std::min(datagram.bytes.size(), settings_.max_payload_bytes + kOverheadBytes);
    send_info(frame.header<Hello>().nonce, Refusal::kNone, bytes, datagram.path, out);
    return false;
  }
  if (frame.bth.opcode == Opcode::kConnect) {
    const Refusal refusal = connect(frame, datagram.path, now, out);
    if (refusal == Refusal::kNone) return true;
    send_info(frame.header<Connect>().nonce, refusal, kInfoFrameBytes, datagram.path, out);
    return false;
  }
  const auto found = connections_.find(frame.bth.connection);
  return found != connections_.end() && found->second.responder->handle(frame, datagram, now, out);
}

void Listener::send_info(const Block& nonce, Refusal refusal, size_t bytes, const Path& path,
                         Outbox& out) {
  uint8_t* const frame = out.append(path, bytes);
  std::memset(frame, 0, bytes);
  const auto free_slots = std::ranges::count(shells_, Slot::State::kFree, &Shell::state);
  store_handshake(frame, Opcode::kInfo,
                  Info{.nonce = nonce,
                       .refusal = refusal,
                       .oldest_version = kVersion,
                       .newest_version = kVersion,
                       .kind = settings_.kind,
                       .capabilities = settings_.capabilities,
                       .node = settings_.node,
                       .boot = settings_.boot,
                       .counter = counter_,
                       .memory_bytes = settings_.memory_bytes,
                       .window_packets = settings_.window_packets,
                       .max_payload_bytes = settings_.max_payload_bytes,
                       .slots = uint32_t(shells_.size()),
                       .free_slots = uint32_t(free_slots)});
}

void Listener::send_accept(const Channel& channel, Outbox& out) {
  uint8_t* const frame = out.append(channel.path(), kAcceptFrameBytes);
  store_handshake(frame, Opcode::kAccept, channel.session().accept);
  std::ranges::copy(channel.session().proof(Direction::kFromNode),
                    frame + kAcceptFrameBytes - kTagBytes);
}

bool Listener::supports(const Connect& connect, const Path& path) const {
  const bool is_grant = connect.credential == Credential::kGrant;
  return connect.version == kVersion && connect.protocol <= Protocol::kIdma &&
         connect.mode <=
             (connect.credential == Credential::kAdmin ? Mode::kSealed : Mode::kPlain) &&
         connect.credential >= Credential::kNodeKey && connect.credential <= Credential::kAdmin &&
         (connect.slot < shells_.size() || (connect.slot == kAnySlot && !is_grant)) &&
         connect.payload_bytes >= kMinPayloadBytes &&
         connect.payload_bytes % kPayloadAlignment == 0 && connect.source_id == path.routed_to &&
         connect.destination_id == (path.routed_to ? router_.own_id() : 0);
}

std::optional<uint32_t> Listener::find_slot(uint32_t wanted, Slot::State state) const {
  for (uint32_t slot = 0; slot < shells_.size(); ++slot) {
    if ((wanted == kAnySlot || wanted == slot) && shells_[slot].state() == state) return slot;
  }
  return std::nullopt;
}

Refusal Listener::repeat_accept(const Connect& connect, const Path& path, Outbox& out) {
  const auto found = connections_.find(connection_for(connect.counter));
  if (found == connections_.end() || found->second.responder->ended()) return Refusal::kStale;
  const Channel& channel = found->second.responder->channel();
  if (channel.session().connect.nonce != connect.nonce || channel.path() != path) {
    return Refusal::kStale;
  }
  send_accept(channel, out);
  return Refusal::kNone;
}

Refusal Listener::authenticate(Session& session, const Frame& frame) const {
  const Connect& connect = session.connect;
  const auto proves = [&](const Key& key) {
    session.credential = key;
    return equal_in_constant_time(session.proof(Direction::kToNode),
                                  frame.bytes.last(kTagBytes).data());
  };
  if (connect.credential != Credential::kGrant) {
    return proves(settings_.key) ? Refusal::kNone : Refusal::kWrongKey;
  }
  const Shell& shell = shells_[connect.slot];
  if (shell.state() != Slot::State::kLeased || shell.epoch() != connect.epoch)
    return Refusal::kNoLease;
  // Another key may be that of a receive further back in the slot's queue.
  return shell.awaited() && proves(shell.awaited()->key) ? Refusal::kNone : Refusal::kNotReady;
}

Accept Listener::offer(const Connect& connect) const {
  const uint32_t payload_bytes = std::min(connect.payload_bytes, settings_.max_payload_bytes);
  return {
      .slot = connect.slot,
      .connection = connection_for(connect.counter),
      .epoch = connect.epoch,
      .window_bytes = settings_.window_bytes,
      .window_packets = settings_.window_packets,
      .payload_bytes = payload_bytes,
      .cached_replies = connect.protocol == Protocol::kIdma ? 1 : settings_.cached_replies,
      .kind = settings_.kind,
      .command_steps = std::min<uint32_t>(settings_.command_steps, payload_bytes / Step::kBytes),
      .capabilities = settings_.capabilities,
      .virtual_id = router_.own_id()};
}

Refusal Listener::admit(Session& session, Connection& connection) {
  const Connect& connect = session.connect;
  if (connect.mode == Mode::kPlain && !(settings_.capabilities & Capability::kPlain)) {
    return Refusal::kPlainNotAllowed;
  }
  Accept& accept = session.accept = offer(connect);
  if (connect.credential != Credential::kNodeKey) {
    const bool is_grant = connect.credential == Credential::kGrant;
    if (connections_.size() >= kMaxGuests) return is_grant ? Refusal::kNotReady : Refusal::kBusy;
    if (is_grant) accept.memory_bytes = shells_[connect.slot].awaited()->length;
    connection.view =
        is_grant ? shells_[connect.slot].grant() : std::make_unique<AdminConsole>(router_);
    return Refusal::kNone;
  }
  const std::optional<uint32_t> slot = find_slot(connect.slot, Slot::State::kFree);
  if (!slot) {
    return find_slot(connect.slot, Slot::State::kScrubbing) ? Refusal::kScrubbing : Refusal::kBusy;
  }
  shells_[*slot].begin_lease();
  accept.slot = *slot;
  accept.epoch = shells_[*slot].epoch();
  accept.memory_bytes = settings_.memory_bytes;
  return Refusal::kNone;
}

Refusal Listener::connect(const Frame& frame, const Path& path, Time now, Outbox& out) {
  Session session{.node = settings_.node, .connect = frame.header<Connect>()};
  if (session.connect.boot != settings_.boot) return Refusal::kStale;
  if (session.connect.counter != counter_) return repeat_accept(session.connect, path, out);
  if (!supports(session.connect, path)) return Refusal::kUnsupported;
  if (const Refusal refusal = authenticate(session, frame); refusal != Refusal::kNone)
    return refusal;
  // Even a refused request spends the counter, so that a replay can't succeed later.
  do {
    ++counter_;
  } while (connections_.contains(connection_for(counter_)));
  forget_oldest_ended();
  Connection connection;
  if (const Refusal refusal = admit(session, connection); refusal != Refusal::kNone) return refusal;
  Slot& slot = connection.view ? *connection.view : shells_[session.accept.slot];
  if (session.is_idma()) {
    connection.responder = std::make_unique<IdmaResponder>(session, path, slot, now);
  } else {
    connection.responder = std::make_unique<IrdmaResponder>(session, path, slot, now);
  }
  send_accept(connection.responder->channel(), out);
  connections_.emplace(session.accept.connection, std::move(connection));
  return Refusal::kNone;
}

void Listener::forget_oldest_ended() {
  const auto has_ended = [](const auto& entry) { return entry.second.responder->ended(); };
  while (size_t(std::ranges::count_if(connections_, has_ended)) > kEndedConnectionsKept) {
    connections_.erase(std::ranges::find_if(connections_, has_ended));
  }
}

void Listener::poll(Time now, Outbox& out) {
  for (auto& [id, connection] : connections_) connection.responder->poll(now, out);
}

Time Listener::deadline() const {
  Time earliest = kNever;
  for (const auto& [id, connection] : connections_) {
    earliest = std::min(earliest, connection.responder->deadline());
  }
  return earliest;
}

bool Listener::take_peers_changed() {
  next_peers_.clear();
  for (const auto& [id, connection] : connections_) {
    const Responder& responder = *connection.responder;
    if (!responder.ended()) next_peers_.push_back(responder.channel().path().next_hop());
  }
  peers_.swap(next_peers_);
  return peers_ != next_peers_;
}

void Listener::shut_down(Outbox& out) {
  for (auto& [id, connection] : connections_) connection.responder->end(Syndrome::kShutDown, out);
}

}  // namespace isof
