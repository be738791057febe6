#include <algorithm>

#include "protocol/responder.hpp"

namespace isof {
namespace {

constexpr Duration kGapReportInterval = 20us;
constexpr Duration kFirstEventResend = 400us;
constexpr Duration kSlowestEventResend = 100ms;

}  // namespace

IrdmaResponder::IrdmaResponder(const Setup& setup)
    : Responder(setup),
      writes_placed_(setup.session.connect.first_sequence),
      writes_end_(writes_placed_) {}

void IrdmaResponder::take_write(const Frame& frame, const Datagram& datagram, Time now,
                                Outbox& out) {
  ecn_marks_ += datagram.ecn_marked;
  const uint64_t psn = widen<24>(frame.bth.psn, writes_placed_);
  // Under loss, a report of every gap would cost the host more than the lost packets do.
  ack_due_ |=
      frame.bth.reply_wanted || (psn != writes_end_ && now >= acked_at_ + kGapReportInterval);
  if (psn - writes_placed_ >= channel_.session().accept.window_packets || placed_.test(psn)) return;
  if (!place(frame, out)) return;
  placed_.set(psn);
  writes_end_ = std::max(writes_end_, psn + 1);
  while (placed_.test(writes_placed_)) placed_.clear(writes_placed_++);
}

void IrdmaResponder::take_early_read(const Frame& frame, Outbox&) {
  early_read_ = {frame.bth, frame.header<Reth>(), frame.number,
                 widen<24>(load_word<uint32_t>(frame.payload.data()), commands_.executed())};
}

void IrdmaResponder::take_event_receipt(uint32_t sequence) {
  if (sequence == event_sequence_) event_resend_at_ = kNever;
}

void IrdmaResponder::send_ack(Time now, Outbox& out) {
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
  acked_at_ = now;
}

Time IrdmaResponder::event_due_at() const {
  // A held lease's host may be gone for hours.
  return event_resend_at_ < heard_at() + kLeaseSilence ? event_resend_at_ : kNever;
}

void IrdmaResponder::report(bool is_news, Time now, Outbox& out) {
  if (ack_due_) send_ack(now, out);
  if (early_read_ && commands_.executed() >= early_read_->after_msn && !slot_.run_in_progress()) {
    // Once later commands have run, the host has long had these bytes by an ordinary read.
    if (commands_.executed() == early_read_->after_msn && !commands_.chain_has_failed(slot_)) {
      serve_read(early_read_->bth, early_read_->reth, early_read_->number, kNoDelay, out);
    }
    early_read_.reset();
  }
  if (is_news) {
    event_interval_ = kFirstEventResend;
    event_resend_at_ = now;
  }
  if (now < event_due_at() || ended()) return;
  send_event(true, out);
  event_resend_at_ = now + event_interval_;
  event_interval_ = std::min(2 * event_interval_, kSlowestEventResend);
}

Time IrdmaResponder::deadline() const {
  return ended() ? kNever : std::min(Responder::deadline(), event_due_at());
}

}  // namespace isof
