#include <algorithm>
#include <bit>

#include "protocol/transfer_lane.hpp"

namespace isof {
namespace {

constexpr size_t kMostUnaskedBytes = 240 << 10;

// As many full packets as Linux takes in one segmented send.
size_t one_send(size_t payload_bytes) {
  return std::clamp<size_t>(65507 / (payload_bytes + kHeaderBytes + kTagBytes), 1, 64) *
         payload_bytes;
}

}  // namespace

WriteLane::WriteLane(Link& link)
    : TransferLane(link, link.limits().window_bytes, one_send(link.limits().payload_bytes)) {}

bool WriteLane::wants_ack(std::span<const uint64_t> psns) {
  // An acknowledgement costs both ends a system call.
  unasked_bytes_ += psns.size() * link_.limits().payload_bytes;
  // A window of few bursts needs an answer to each, to keep the path full.
  const size_t spare_bytes =
      congestion_.window() - std::min(congestion_.window(), 4 * max_burst_bytes_);
  const uint64_t last = psns.back();
  const bool more_follows = last >= flight_.next() && piece(last).operation->unissued_bytes() > 0 &&
                            last + 1 - flight_.next() < flight_.room();
  if (more_follows && unasked_bytes_ < std::min(spare_bytes / 2, kMostUnaskedBytes)) return false;
  unasked_bytes_ = 0;
  return true;
}

void WriteLane::send(std::span<const uint64_t> psns, Time now, Outbox& out) {
  const bool asks = wants_ack(psns);
  for (const uint64_t& psn : psns) {
    const Piece& data = piece(psn);
    const Bytes payload =
        data.operation->abandoned ? Bytes(kept_.at(psn)) : Bytes{data.host(), data.bytes};
    const uint64_t number = link_.send(
        out, now,
        {.opcode = Opcode::kWrite,
         .resend = psn < flight_.next(),
         .reply_wanted = (asks && &psn == &psns.back()) || link_.is_idma(),
         .bulk = data.is_bulk(),
         .psn = uint32_t(psn)},
        Reth{data.address(), link_.r_key(data.operation->request.region), uint32_t(payload.size())},
        payload);
    flight_.sent(psn, number, cost(data.bytes), now);
  }
}

void WriteLane::let_go_of(OperationId cancelled) {
  for (uint64_t psn = flight_.base(); psn < flight_.next(); ++psn) {
    const Piece& data = piece(psn);
    if (flight_.is_pending(psn) && data.operation->id == cancelled && !data.operation->abandoned) {
      kept_[psn].assign(data.host(), data.host() + data.bytes);
    }
  }
}

void WriteLane::confirm(Operation& operation, Time now, Outbox& out) {
  const uint64_t psn = cut(operation, 0, 0);
  send({&psn, 1}, now, out);
}

void WriteLane::handle_ack(const Frame& frame, Time arrived, Time now) {
  const auto ack = frame.header<Ack>();
  const uint64_t first_missing = widen<24>(frame.bth.psn, flight_.base());
  if (first_missing > flight_.next()) return;
  const Feedback feedback = link_.take_echo(ack.echo, ack.delay_us, arrived, now);
  const bool had_packets = flight_.bytes() > 0;
  // An iDMA node remembers no other write than the one that its bitmap acknowledges.
  while (!link_.is_idma() && flight_.base() < first_missing)
    deliver(flight_.base(), feedback.number, now);
  for (size_t at = 0; at + 4 <= frame.payload.size(); at += 4) {
    for (auto bits = load_word<uint32_t>(&frame.payload[at]); bits != 0; bits &= bits - 1) {
      const uint64_t psn = first_missing + 8 * at + uint64_t(std::countr_zero(bits));
      if (flight_.is_pending(psn)) deliver(psn, feedback.number, now);
    }
  }
  if (const auto new_marks = int32_t(ack.ecn_marks - ecn_marks_); new_marks > 0) {
    congestion_.marked(size_t(new_marks) * link_.limits().payload_bytes);
    if (!link_.is_idma()) ecn_marks_ = ack.ecn_marks;
  }
  kept_.erase(kept_.begin(), kept_.lower_bound(flight_.base()));
  if (had_packets) answered(feedback, 0, now);
}

}  // namespace isof
