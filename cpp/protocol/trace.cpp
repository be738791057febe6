#include "protocol/trace.hpp"

#include <algorithm>

#include "protocol/dialer.hpp"

namespace isof {

void Trace::send(Time now, Outbox& out) {
  if (now < send_at_) return;
  send_at_ = now + 200ms;
  Path path = path_via(first_hop_);
  for (path.hop_limit = 1; path.hop_limit <= kMaxHops; ++path.hop_limit) {
    nonce_.back() = uint8_t(path.hop_limit);
    send_hello(nonce_, kInfoFrameBytes, path, out);
  }
}

void Trace::handle(const Frame& frame, Time now) {
  if (frame.bth.opcode != Opcode::kNotice) return;
  const auto notice = frame.header<Notice>();
  const size_t hops = notice.nonce.back();
  if (hops > kMaxHops || !std::equal(nonce_.begin(), nonce_.end() - 1, notice.nonce.begin()))
    return;
  answers_[hops] = {now,
                    {notice.syndrome, Route::load(&frame.bytes[Bth::kBytes + Notice::kBytes])}};
}

Trace::Finding Trace::finding(Time now) const {
  Route last = first_hop_;
  bool has_no_route = false;
  for (size_t hops = 1; hops <= kMaxHops; ++hops) {
    const Answer& answer = answers_[hops];
    if (answer.at < now - 2s) continue;
    has_no_route = answer.said.syndrome == Syndrome::kNoRoute;
    if (has_no_route) break;
    last = answer.said.route;
    if (hops == kMaxHops) return {Syndrome::kHopLimit, last};
  }
  if (has_no_route) return {Syndrome::kNoRoute, last};
  return {last.via_id == last.destination_id ? Syndrome::kPeerSilent : Syndrome::kRelaySilent,
          last};
}

}  // namespace isof
