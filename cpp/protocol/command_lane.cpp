#include "protocol/command_lane.hpp"

#include <algorithm>

namespace isof {

using Kind = Request::Kind;

CommandLane::CommandLane(Link& link)
    : link_(link),
      flight_(link.first_sequence(), link.limits().cached_replies),
      entries_(flight_.slots()),
      executed_(link.first_sequence()) {}

void CommandLane::resend(const Operation& operation) {
  if (flight_.is_pending(operation.msn)) flight_.send_again(operation.msn);
}

void CommandLane::issue(Operation& operation, uint64_t writes_before, Time now, Outbox& out) {
  operation.msn = flight_.next();
  entries_[flight_.index(operation.msn)] = {&operation, writes_before};
  send(operation.msn, false, now, out);
}

void CommandLane::send(uint64_t msn, bool again, Time now, Outbox& out) {
  const Entry& entry = entries_[flight_.index(msn)];
  const Request& request = entry.operation->request;
  payload_.resize(request.steps.size() * Step::kBytes);
  for (size_t i = 0; i < request.steps.size(); ++i) {
    request.steps[i].store(&payload_[i * Step::kBytes]);
  }
  const uint64_t number = link_.send(
      out, now,
      {.opcode = Opcode::kCommand,
       .resend = again,
       .reply_wanted = again || request.kind != Kind::kPost,
       .sealed = std::ranges::any_of(request.steps, needs_seal),
       .psn = uint32_t(entry.writes_before)},
      Command{.msn = uint32_t(msn),
              .after_run = entry.operation->after_run,
              .notify = request.kind == Kind::kAbort || request.kind == Kind::kReconfigure,
              .withdrawn = entry.operation->withdrawn,
              .chained = request.is_chained(),
              .fresh = entry.operation->fresh,
              .replied = uint32_t(flight_.base()),
              .event_seen = event_seen_},
      payload_);
  flight_.sent(msn, number, 1, now);
  owes_receipt_ = false;
}

bool CommandLane::transmit(Time now, Outbox& out) {
  flight_.detect_losses(now);
  bool sent = false;
  while (const std::optional<uint64_t> msn = flight_.next_lost()) {
    ++link_.counters.retransmits;
    send(*msn, true, now, out);
    sent = true;
  }
  if (const std::optional<uint64_t> msn = flight_.take_probe(now, link_.probe_timeout())) {
    ++link_.counters.probes;
    send(*msn, true, now, out);
    sent = true;
  }
  return sent;
}

void CommandLane::settle(uint64_t msn, Syndrome syndrome, Time now) {
  entries_[flight_.index(msn)].operation->syndrome = syndrome;
  flight_.deliver(msn, UINT64_MAX, now);
}

void CommandLane::handle_reply(const Frame& frame, Time arrived, Time now) {
  const auto reply = frame.header<Reply>();
  const uint64_t msn = widen<24>(reply.msn, flight_.base());
  const Feedback feedback = link_.take_echo(reply.echo, reply.delay_us, arrived, now);
  flight_.answered(feedback.number, 0, link_.latest_round_trip());
  if (!flight_.is_pending(msn)) return;
  Operation& operation = *entries_[flight_.index(msn)].operation;
  if (!frame.bth.sealed && std::ranges::any_of(operation.request.steps, needs_seal)) return;
  if (reply.syndrome == Syndrome::kPending) {
    // A late one must not park a command whose event has come and gone.
    if (msn >= executed_ && reply.withdrawn == operation.withdrawn) flight_.park(msn, now);
    return;
  }
  const auto reads = std::ranges::count(operation.request.steps, StepKind::kRead, &Step::kind);
  if (reply.syndrome == Syndrome::kOk && frame.payload.size() != 4 * size_t(reads)) return;
  operation.steps_done = reply.steps_done;
  for (size_t at = 0; at < frame.payload.size(); at += 4) {
    operation.values.push_back(load_word<uint32_t>(&frame.payload[at]));
  }
  const uint64_t silent = std::min<uint64_t>(reply.silent, msn - flight_.base());
  for (uint64_t earlier = msn - silent; earlier < msn; ++earlier) {
    if (flight_.is_pending(earlier) &&
        entries_[flight_.index(earlier)].operation->request.kind == Kind::kPost) {
      settle(earlier, Syndrome::kOk, now);
    }
  }
  settle(msn, reply.syndrome, now);
}

void CommandLane::take_executed(uint32_t msn) {
  const uint64_t executed = widen<24>(msn, flight_.next());
  if (executed > flight_.next()) return;
  executed_ = std::max(executed_, executed);
  flight_.unpark_below(executed_);
}

void CommandLane::set_event_seen(uint32_t sequence) {
  event_seen_ = sequence;
  owes_receipt_ = !link_.is_idma();
}

void CommandLane::answer_challenge(uint32_t token, Time now, Outbox& out) {
  link_.send(out, now,
             {.opcode = Opcode::kKeepAlive, .migrate = true, .reply_wanted = true, .sealed = true},
             KeepAlive{token, uint32_t(flight_.base()), event_seen_});
}

void CommandLane::send_keep_alive(bool reply_wanted, Time now, Outbox& out) {
  link_.send(out, now, {.opcode = Opcode::kKeepAlive, .reply_wanted = reply_wanted},
             KeepAlive{0, uint32_t(flight_.base()), event_seen_});
  owes_receipt_ = false;
}

}  // namespace isof
