#include "protocol/transfer_lane.hpp"

#include <algorithm>

namespace isof {
namespace {

constexpr uint32_t kProbesBeforeRestart = 10;

}  // namespace

TransferLane::TransferLane(Link& link, size_t max_window_bytes, size_t max_burst_bytes)
    : link_(link),
      flight_(link.first_sequence(), link.limits().window_packets),
      congestion_(cost(link.limits().payload_bytes),
                  std::min<size_t>(max_window_bytes, size_t{link.limits().window_packets} *
                                                         cost(link.limits().payload_bytes)),
                  link.round_trip()),
      max_burst_bytes_(max_burst_bytes),
      pieces_(flight_.slots()) {}

uint32_t TransferLane::cost(uint32_t bytes) {
  // However small a packet is, it takes about this much of a socket's buffer.
  return std::max(bytes, kMinPayloadBytes);
}

uint64_t TransferLane::cut(Operation& operation, uint32_t bytes, size_t ahead) {
  const uint64_t psn = flight_.next() + ahead;
  piece(psn) = {&operation, bytes ? operation.issued_bytes : 0, bytes};
  operation.issued_bytes += bytes;
  ++operation.packets_pending;
  return psn;
}

bool TransferLane::send_probe(Time now, Outbox& out) {
  const std::optional<uint64_t> psn = flight_.take_probe(now, link_.probe_timeout());
  if (!psn) return false;
  if (flight_.unanswered_probes() == kProbesBeforeRestart) congestion_.restart();
  ++link_.counters.probes;
  send({&*psn, 1}, now, out);
  return true;
}

size_t TransferLane::allowance(size_t wanted_bytes, Time now) {
  const size_t burst = congestion_.burst(max_burst_bytes_);
  // A window that keeps the bursts small holds the sender back too.
  if (burst < std::min(wanted_bytes, max_burst_bytes_)) congestion_.blocked();
  // Waiting for room for a whole burst keeps the sends large.
  if (flight_.bytes() + std::min(burst, wanted_bytes) > congestion_.window()) {
    congestion_.blocked();
    return 0;
  }
  is_paced_ = flight_.bytes() > 0 && now < congestion_.next_burst_at();
  if (is_paced_) return 0;
  return std::min(burst, congestion_.window() - flight_.bytes());
}

bool TransferLane::transmit(Operation* current, Time now, Outbox& out) {
  is_paced_ = false;
  congestion_.lost(flight_.detect_losses(now));
  const uint32_t payload_bytes = link_.limits().payload_bytes;
  const uint64_t unissued = current && flight_.room() > 0 ? current->unissued_bytes() : 0;
  const size_t wanted = unissued + (flight_.next_lost() ? payload_bytes : 0);
  const size_t allowed = wanted ? allowance(std::max<size_t>(wanted, cost(0)), now) : 0;

  chosen_.clear();
  size_t spent = 0;
  while (const std::optional<uint64_t> psn = flight_.next_lost()) {
    if (spent + cost(piece(*psn).bytes) > allowed) break;
    spent += cost(piece(*psn).bytes);
    chosen_.push_back(*psn);
    flight_.pop_lost();
    ++link_.counters.retransmits;
  }
  for (size_t added = 0; current && current->unissued_bytes() > 0 && added < flight_.room();
       ++added) {
    const auto bytes = uint32_t(std::min<uint64_t>(current->unissued_bytes(), payload_bytes));
    if (spent + cost(bytes) > allowed) break;
    spent += cost(bytes);
    chosen_.push_back(cut(*current, bytes, added));
  }
  if (chosen_.empty()) return send_probe(now, out);
  congestion_.sent(spent, flight_.bytes() == 0, now);
  send(chosen_, now, out);
  return true;
}

Time TransferLane::deadline() const {
  return std::min(flight_.deadline(link_.probe_timeout()),
                  is_paced_ ? congestion_.next_burst_at() : kNever);
}

void TransferLane::deliver(uint64_t psn, uint64_t echo, Time now) {
  --piece(psn).operation->packets_pending;
  congestion_.delivered(flight_.deliver(psn, echo, now));
}

void TransferLane::answered(const Feedback& feedback, uint64_t psn, Time now) {
  flight_.answered(feedback.number, psn, link_.latest_round_trip());
  congestion_.answered(feedback, link_.channel.next_number(), now);
}

}  // namespace isof
