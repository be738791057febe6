#include <algorithm>
#include <utility>

#include "protocol/transfer_lane.hpp"

namespace isof {
namespace {

// Large enough that asking costs little, small enough that the node soon turns to other hosts.
constexpr size_t kMaxRequestBytes = 256 * 1024;

}  // namespace

ReadLane::ReadLane(Link& link, size_t receive_buffer_bytes)
    : TransferLane(
          link, receive_buffer_bytes,
          std::min<size_t>(kMaxRequestBytes, kMaxReadPackets * link.limits().payload_bytes)) {}

void ReadLane::send(std::span<const uint64_t> psns, Time now, Outbox& out) {
  while (!psns.empty()) {
    // One request covers a run of neighbouring packets.
    const Piece& first = piece(psns[0]);
    uint32_t length = first.bytes;
    size_t count = 1;
    for (; count < std::min<size_t>(psns.size(), link_.is_idma() ? 1 : kMaxReadPackets) &&
           psns[count] == psns[0] + count && psns[count] != flight_.next() &&
           piece(psns[count]).operation == first.operation;
         ++count) {
      length += piece(psns[count]).bytes;
    }
    const uint64_t number =
        link_.send(out, now,
                   {.opcode = Opcode::kRead,
                    .resend = psns[0] < flight_.next(),
                    .reply_wanted = true,
                    .bulk = first.is_bulk(),
                    .psn = uint32_t(psns[0])},
                   Reth{first.address(), link_.r_key(first.operation->request.region), length});
    for (const uint64_t psn : psns.first(count)) {
      flight_.sent(psn, number, cost(piece(psn).bytes), now);
    }
    psns = psns.subspan(count);
  }
}

void ReadLane::ask_early(Operation& operation, uint64_t msn, Time now, Outbox& out) {
  if (flight_.base() != flight_.next() || operation.unissued_bytes() == 0) return;
  const uint64_t payload_bytes = link_.limits().payload_bytes;
  const uint64_t packets =
      std::min<uint64_t>({flight_.room(), kMaxReadPackets,
                          std::min(congestion_.window(), kMaxRequestBytes) / payload_bytes});
  const uint64_t length = std::min(operation.unissued_bytes(), packets * payload_bytes);
  uint8_t condition[sizeof(uint32_t)];
  store_word(condition, uint32_t(msn & 0xFFFFFF));
  const uint64_t number = link_.send(
      out, now, {.opcode = Opcode::kRead, .reply_wanted = true, .psn = uint32_t(flight_.next())},
      Reth{operation.request.range.address, link_.r_key(Region::kMemory), uint32_t(length)},
      condition);
  while (operation.issued_bytes < length) {
    const auto bytes = uint32_t(std::min(length - operation.issued_bytes, payload_bytes));
    const uint64_t psn = cut(operation, bytes, 0);
    flight_.sent(psn, number, cost(bytes), now);
    flight_.park(psn, now);
  }
  has_early_ = true;
}

void ReadLane::release_early() {
  if (std::exchange(has_early_, false)) flight_.unpark_below(flight_.next());
}

void ReadLane::handle_response(const Frame& frame, const Datagram& datagram, Time now) {
  const auto response = frame.header<ReadResponse>();
  const uint64_t psn = widen<24>(frame.bth.psn, flight_.base());
  const Feedback feedback =
      link_.take_echo(response.echo, response.delay_us, datagram.arrived, now);
  if (flight_.is_pending(psn)) {
    const Piece& data = piece(psn);
    if (response.address != data.address() || frame.payload.size() != data.bytes) return;
    if (!data.operation->abandoned) place_payload(frame, data.host());
    if (datagram.ecn_marked) congestion_.marked(data.bytes);
    deliver(psn, feedback.number, now);
  }
  answered(feedback, psn, now);
}

}  // namespace isof
