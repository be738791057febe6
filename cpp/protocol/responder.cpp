#include "protocol/responder.hpp"

#include <algorithm>

#include "wire/copy.hpp"

namespace isof {
namespace {

constexpr Duration kFirstEventResend = 400us;
constexpr Duration kSlowestEventResend = 100ms;

uint32_t delay_field(Duration delay) {
  return uint32_t(std::clamp<int64_t>(delay / 1us, 0, 0xFFFF));
}

}  // namespace

Responder::Responder(const Session& session, const Path& path, Slot& slot, Time now)
    : channel_(session, Direction::kFromNode, path),
      slot_(slot),
      first_r_key_(session.first_r_key()),
      heard_at_(now),
      writes_placed_(session.connect.first_sequence),
      writes_end_(writes_placed_),
      commands_(session.connect.first_sequence, session.accept.cached_replies) {}

bool Responder::handle(const Frame& frame, const Datagram& datagram, Time now, Outbox& out) {
  if (!channel_.open(frame)) return false;
  if (ended()) {
    channel_.send(out, {.opcode = Opcode::kClose}, Close{ended_});
    return true;
  }
  heard_at_ = now;
  if (frame.number >= newest_number_) {
    newest_number_ = frame.number;
    newest_arrived_ = datagram.arrived;
  }
  switch (frame.bth.opcode) {
    case Opcode::kWrite:
      ecn_marks_ += datagram.ecn_marked;
      place(frame, out);
      break;
    case Opcode::kRead:
      serve_read(frame, delay_field(now - datagram.arrived), out);
      break;
    case Opcode::kCommand:
      take_command(frame, delay_field(now - datagram.arrived), out);
      break;
    case Opcode::kKeepAlive: {
      const auto header = frame.header<KeepAlive>();
      take_receipts(header.replied, header.event_seen);
      ack_due_ |= frame.bth.reply_wanted;
      break;
    }
    case Opcode::kClose:
      end(Syndrome::kClosed, out);
      break;
    default:
      end(Syndrome::kBadRequest, out);
  }
  return true;
}

uint8_t* Responder::locate(const Reth& reth, Access access) {
  if ((reth.r_key & ~0xFFu) != first_r_key_) return nullptr;
  const MutableBytes region = slot_.region(Region(reth.r_key & 0xFF), access);
  if (reth.address > region.size() || reth.length > region.size() - reth.address) return nullptr;
  return region.data() + reth.address;
}

void Responder::place(const Frame& frame, Outbox& out) {
  const uint64_t psn = widen<24>(frame.bth.psn, writes_placed_);
  // A gap is news that the host needs at once, and a repeat means that it missed some.
  ack_due_ |= frame.bth.reply_wanted || psn != writes_end_;
  if (psn - writes_placed_ >= channel_.session().accept.window_packets || placed_.test(psn)) return;
  if (!frame.payload.empty()) {
    uint8_t* const target = locate(frame.header<Reth>(), Access::kWrite);
    if (!target) return end(Syndrome::kBadAccess, out);
    place_payload(frame, target);
  }
  placed_.set(psn);
  writes_end_ = std::max(writes_end_, psn + 1);
  while (placed_.test(writes_placed_)) placed_.clear(writes_placed_++);
}

void Responder::serve_read(const Frame& frame, uint32_t delay_us, Outbox& out) {
  const auto reth = frame.header<Reth>();
  const size_t payload_bytes = channel_.session().accept.payload_bytes;
  if (reth.length > kMaxReadPackets * payload_bytes) return end(Syndrome::kBadRequest, out);
  const uint8_t* const source = locate(reth, Access::kRead);
  if (!source) return end(Syndrome::kBadAccess, out);
  uint32_t psn = frame.bth.psn;
  for (size_t at = 0; at < reth.length; at += payload_bytes) {
    channel_.send(out, {.opcode = Opcode::kReadResponse, .bulk = frame.bth.bulk, .psn = psn++},
                  ReadResponse{.msn = uint32_t(commands_.executed()),
                               .echo = uint32_t(frame.number),
                               .delay_us = delay_us,
                               .address = reth.address + at},
                  {source + at, std::min(payload_bytes, reth.length - at)});
  }
}

void Responder::take_receipts(uint32_t replied, uint32_t event_seen) {
  commands_.release(replied);
  if (event_seen == event_sequence_) event_resend_at_ = kNever;
}

void Responder::take_command(const Frame& frame, uint32_t delay_us, Outbox& out) {
  if (frame.payload.size() > channel_.session().accept.command_steps * Step::kBytes) {
    return end(Syndrome::kBadRequest, out);
  }
  const auto header = frame.header<Command>();
  take_receipts(header.replied, header.event_seen);
  CommandQueue::Entry* const entry =
      commands_.admit(frame, widen<24>(frame.bth.psn, writes_placed_));
  if (!entry) return;
  run_commands(out, entry);
  const bool waiting = entry->syndrome == Syndrome::kPending;
  if (frame.bth.reply_wanted || (!waiting && entry->syndrome != Syndrome::kOk)) {
    entry->told_pending |= waiting;
    send_reply(*entry, delay_us, out);
  }
}

void Responder::run_commands(Outbox& out, const CommandQueue::Entry* answered_by_caller) {
  finish_streaming();
  while (const CommandQueue::Entry* entry = commands_.execute_next(slot_, writes_placed_)) {
    // The host stops asking about a pending command, so an event must tell it to ask again if
    // this reply is lost.
    event_due_ |= entry->told_pending || entry->header.notify;
    if (entry != answered_by_caller && (entry->told_pending || entry->syndrome != Syndrome::kOk)) {
      send_reply(*entry, std::nullopt, out);
    }
  }
}

void Responder::send_reply(const CommandQueue::Entry& entry, std::optional<uint32_t> delay_us,
                           Outbox& out) {
  channel_.send(out, {.opcode = Opcode::kReply},
                Reply{.syndrome = entry.syndrome,
                      .msn = entry.header.msn,
                      .echo = entry.echo,
                      .delay_us = delay_us.value_or(0),
                      .steps_done = uint32_t(entry.steps_done),
                      .silent = entry.silent,
                      .deferred = !delay_us},
                entry.values);
}

void Responder::send_ack(Time now, Outbox& out) {
  uint8_t bitmap[kMaxWindowPackets / 8];
  size_t bytes = 0;
  for (uint64_t psn = writes_placed_; psn < writes_end_; psn += 32, bytes += 4) {
    store_word(bitmap + bytes, uint32_t(placed_.word(psn)));
  }
  channel_.send(out, {.opcode = Opcode::kAck, .psn = uint32_t(writes_placed_)},
                Ack{.msn = uint32_t(commands_.executed()),
                    .echo = uint32_t(newest_number_),
                    .delay_us = delay_field(now - newest_arrived_),
                    .ecn_marks = ecn_marks_},
                {bitmap, bytes});
  ack_due_ = false;
}

void Responder::send_event(Time now, Outbox& out) {
  uint8_t counters[EventCounters::kBytes];
  EventCounters{signals_.runs_ended, signals_.interrupts}.store(counters);
  channel_.send(out, {.opcode = Opcode::kEvent, .reply_wanted = true},
                Event{.msn = uint32_t(commands_.executed()),
                      .sequence = event_sequence_,
                      .run_fault = signals_.run_fault,
                      .slot_fault = signals_.slot_fault},
                counters);
  event_resend_at_ = now + event_interval_;
  event_interval_ = std::min(2 * event_interval_, kSlowestEventResend);
}

void Responder::poll(Time now, Outbox& out) {
  if (ended()) return;
  if (now - heard_at_ >= kLeaseSilence) return end(Syndrome::kExpired, out);
  if (ack_due_) send_ack(now, out);
  run_commands(out);
  const Signals signals = slot_.signals();
  if (event_due_ || signals != signals_) {
    signals_ = signals;
    event_due_ = false;
    ++event_sequence_;
    event_interval_ = kFirstEventResend;
    event_resend_at_ = now;
  }
  if (now >= event_resend_at_) send_event(now, out);
}

Time Responder::deadline() const {
  return ended() ? kNever : std::min(heard_at_ + kLeaseSilence, event_resend_at_);
}

void Responder::end(Syndrome reason, Outbox& out) {
  if (ended()) return;
  ended_ = reason;
  slot_.end_lease();
  channel_.send(out, {.opcode = Opcode::kClose}, Close{reason});
}

}  // namespace isof
