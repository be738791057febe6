#include "protocol/listener.hpp"

#include <algorithm>

namespace isof {
namespace {

// Enough that a client that was suspended for a while still learns why its lease ended.
constexpr size_t kEndedConnectionsKept = 16;

uint32_t connection_for(uint64_t counter) { return counter & 0xFFFFFF; }

}  // namespace

bool Listener::handle(const Datagram& datagram, Time now, Outbox& out) {
  const std::optional<Frame> frame = parse_frame(datagram.bytes);
  if (!frame) return false;
  if (frame->bth.opcode == Opcode::kHello) {
    // As long as the question, so that it tests the way back and amplifies nothing.
    const size_t bytes =
        std::min(datagram.bytes.size(), settings_.max_payload_bytes + kOverheadBytes);
    send_info(frame->header<Hello>().nonce, Refusal::kNone, bytes, datagram.path, out);
  } else if (frame->bth.opcode == Opcode::kConnect) {
    const Refusal refusal = connect(*frame, datagram.path, now, out);
    if (refusal != Refusal::kNone) {
      send_info(frame->header<Connect>().nonce, refusal, kInfoFrameBytes, datagram.path, out);
    }
  } else if (!frame->is_handshake()) {
    const auto found = connections_.find(frame->bth.connection);
    return found != connections_.end() && found->second.handle(*frame, datagram, now, out) &&
           frame->bth.opcode != Opcode::kKeepAlive;
  }
  return false;
}

void Listener::send_info(const Block& nonce, Refusal refusal, size_t bytes, const Path& path,
                         Outbox& out) {
  uint8_t* const frame = out.append(path, bytes);
  std::memset(frame, 0, bytes);
  const auto free_slots = std::ranges::count(slots_, Slot::State::kFree, &Slot::state);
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
                       .slots = uint32_t(slots_.size()),
                       .free_slots = uint32_t(free_slots)});
}

void Listener::send_accept(const Channel& channel, Outbox& out) {
  uint8_t* const frame = out.append(channel.path(), kAcceptFrameBytes);
  store_handshake(frame, Opcode::kAccept, channel.session().accept);
  std::ranges::copy(channel.session().proof(Direction::kFromNode),
                    frame + kAcceptFrameBytes - kTagBytes);
}

bool Listener::supports(const Connect& connect) const {
  return connect.version == kVersion && connect.credential == Credential::kNodeKey &&
         (connect.mode == Mode::kSealed || connect.mode == Mode::kPlain) &&
         (connect.slot == kAnySlot || connect.slot < slots_.size()) &&
         connect.payload_bytes >= kMinPayloadBytes &&
         connect.payload_bytes % kPayloadAlignment == 0;
}

std::optional<uint32_t> Listener::find_slot(uint32_t wanted, Slot::State state) const {
  for (uint32_t slot = 0; slot < slots_.size(); ++slot) {
    if ((wanted == kAnySlot || wanted == slot) && slots_[slot]->state() == state) return slot;
  }
  return std::nullopt;
}

Refusal Listener::connect(const Frame& frame, const Path& path, Time now, Outbox& out) {
  Session session{.credential = settings_.key, .node = settings_.node};
  const Connect& connect = session.connect = frame.header<Connect>();
  if (connect.boot != settings_.boot) return Refusal::kStale;
  const uint32_t connection = connection_for(connect.counter);
  if (connect.counter != counter_) {
    const auto found = connections_.find(connection);
    if (found == connections_.end() || found->second.ended()) return Refusal::kStale;
    const Channel& channel = found->second.channel();
    if (channel.session().connect.nonce != connect.nonce || channel.path() != path) {
      return Refusal::kStale;
    }
    send_accept(channel, out);
    return Refusal::kNone;
  }
  if (!supports(connect)) return Refusal::kUnsupported;
  if (!equal_in_constant_time(session.proof(Direction::kToNode),
                              frame.bytes.last(kTagBytes).data())) {
    return Refusal::kWrongKey;
  }
  // Even a refused request spends the counter, so that a replay can't succeed later.
  do {
    ++counter_;
  } while (connections_.contains(connection_for(counter_)));
  if (connect.mode == Mode::kPlain && !(settings_.capabilities & Capability::kPlain)) {
    return Refusal::kPlainNotAllowed;
  }
  const std::optional<uint32_t> slot = find_slot(connect.slot, Slot::State::kFree);
  if (!slot) {
    return find_slot(connect.slot, Slot::State::kScrubbing) ? Refusal::kScrubbing : Refusal::kBusy;
  }
  const uint32_t payload_bytes = std::min(connect.payload_bytes, settings_.max_payload_bytes);
  session.accept = {
      .slot = *slot,
      .connection = connection,
      .epoch = ++epochs_[*slot],
      .memory_bytes = settings_.memory_bytes,
      .window_bytes = settings_.window_bytes,
      .window_packets = settings_.window_packets,
      .payload_bytes = payload_bytes,
      .cached_replies = settings_.cached_replies,
      .kind = settings_.kind,
      .command_steps = std::min<uint32_t>(settings_.command_steps, payload_bytes / Step::kBytes),
      .capabilities = settings_.capabilities};
  forget_oldest_ended();
  slots_[*slot]->begin_lease();
  const auto added = connections_.try_emplace(connection, session, path, *slots_[*slot], now).first;
  send_accept(added->second.channel(), out);
  return Refusal::kNone;
}

void Listener::forget_oldest_ended() {
  const auto has_ended = [](const auto& entry) { return entry.second.ended(); };
  if (size_t(std::ranges::count_if(connections_, has_ended)) > kEndedConnectionsKept) {
    connections_.erase(std::ranges::find_if(connections_, has_ended));
  }
}

void Listener::poll(Time now, Outbox& out) {
  for (auto& [id, responder] : connections_) responder.poll(now, out);
}

Time Listener::deadline() const {
  Time earliest = kNever;
  for (const auto& [id, responder] : connections_) {
    earliest = std::min(earliest, responder.deadline());
  }
  return earliest;
}

bool Listener::take_peers_changed() {
  next_peers_.clear();
  for (const auto& [id, responder] : connections_) {
    if (!responder.ended()) next_peers_.push_back(responder.channel().path());
  }
  peers_.swap(next_peers_);
  return peers_ != next_peers_;
}

void Listener::shut_down(Outbox& out) {
  for (auto& [id, responder] : connections_) responder.end(Syndrome::kShutDown, out);
}

}  // namespace isof
