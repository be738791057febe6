#include "protocol/requester.hpp"

#include <algorithm>
#include <utility>

#include "protocol/dialer.hpp"
#include "protocol/explain.hpp"
#include "wire/copy.hpp"

namespace isof {

namespace {

using Kind = Request::Kind;

// Between two of these, the driver looks after its socket and its other threads.
constexpr uint64_t kLocalChunkBytes = 2 << 20;

}  // namespace

Requester::Requester(const Settings& settings, Time now)
    : link_(settings.session, settings.path, settings.round_trip),
      writes_(link_),
      reads_(link_, settings.receive_buffer_bytes),
      commands_(link_),
      schedule_(settings.session.is_idma()),
      liveness_(settings.session.node, settings.session.connect.boot, now) {}

void Requester::check(const Request& request) const {
  const Accept& limits = link_.limits();
  const Range& range = request.range;
  if (request.region == Region::kMemory && !range.fits_in(limits.memory_bytes)) {
    throw Failure(Error::kAccess, std::to_string(range.bytes) + " bytes at " + hex(range.address) +
                                      " lie outside the device's " +
                                      std::to_string(limits.memory_bytes) + " bytes of memory");
  }
  if (request.steps.size() > limits.command_steps) {
    throw Failure(Error::kArgument, "a command takes at most " +
                                        std::to_string(limits.command_steps) +
                                        " register accesses, and this one has " +
                                        std::to_string(request.steps.size()));
  }
}

OperationId Requester::submit(Request request) {
  if (failure_) throw *failure_;
  if (request.kind == Kind::kRun) {
    // If the kernel is busy, this refuses the run before it has changed that kernel's arguments.
    request.steps.insert(request.steps.begin(),
                         {StepKind::kWrite, uint32_t(ShellRegister::kRun), 0});
    request.steps.push_back({StepKind::kWrite, uint32_t(ShellRegister::kRun), 1});
    request.steps.push_back({StepKind::kRead, uint32_t(ShellRegister::kRunsStarted), 0});
  }
  check(request);
  return schedule_.submit(std::move(request));
}

void Requester::handle(const Datagram& datagram, Time now) {
  const std::optional<Frame> frame = parse_frame(datagram.bytes);
  if (frame && frame->is_handshake()) {
    if (frame->bth.opcode != Opcode::kInfo) return;
    const auto info = frame->header<Info>();
    if (info.nonce == session().connect.nonce) liveness_.take_discovery(info);
    return;
  }
  // On raw Ethernet, each connection sees the others' frames too.
  if (frame && frame->bth.connection != session().connect.connection) return;
  if (!frame || !link_.channel.open(*frame)) {
    ++link_.counters.packets_refused;
    return;
  }
  ++link_.counters.packets_received;
  link_.counters.bytes_received += frame->payload.size();
  // A challenge shows only that the node is there, not that its answers will come.
  if (frame->bth.opcode != Opcode::kChallenge) liveness_.heard(datagram.arrived);
  if (frame->bth.opcode == Opcode::kClose) {
    fail(explain_end(frame->header<Close>().syndrome));
    close_at_ = kNever;
  }
  if (failure_) return;
  switch (frame->bth.opcode) {
    case Opcode::kAck:
      writes_.handle_ack(*frame, datagram.arrived, now);
      return commands_.take_executed(frame->header<Ack>().msn);
    case Opcode::kReadResponse:
      return reads_.handle_response(*frame, datagram, now);
    case Opcode::kReply:
      return commands_.handle_reply(*frame, datagram.arrived, now);
    case Opcode::kEvent:
      return handle_event(*frame);
    case Opcode::kChallenge:
      if (frame->bth.sealed) challenge_ = frame->header<Challenge>().token;
      return;
    default:
      return;
  }
}

void Requester::handle_port_closed() {
  liveness_.take_port_closed();
  close_at_ = kNever;
}

void Requester::handle_event(const Frame& frame) {
  const auto event = frame.header<Event>();
  if (int32_t(event.sequence - event_sequence_) < 0) return;
  event_sequence_ = event.sequence;
  commands_.set_event_seen(event.sequence);
  commands_.take_executed(event.msn);
  const auto counters = EventCounters::load(frame.payload.data());
  schedule_.take_signals(
      {counters.runs_ended, counters.interrupts, event.run_fault, event.slot_fault},
      widen<24>(event.msn, commands_.flight().next()),
      frame.payload.subspan(EventCounters::kBytes));
}

bool Requester::advance_schedule(Time now, Outbox& out) {
  bool advanced = false;
  for (Operation* head; (head = schedule_.head()); advanced = true) {
    if (!head->request.is_transfer()) {
      if (!commands_.has_room()) break;
      schedule_.set_conditions(*head);
      commands_.issue(*head, writes_.flight().next(), now, out);
    } else if (head->unissued_bytes() > 0) {
      break;
    }
    head->begun = true;
    schedule_.advance();
    poll_interval_ = {};
  }
  return advanced;
}

bool Requester::copy_locally(Operation& transfer, Time now, Outbox& out) {
  if (transfer.unissued_bytes() == 0 || writes_.flight().room() == 0) return false;
  const Request& request = transfer.request;
  const Range chunk{request.range.address + transfer.issued_bytes,
                    std::min(transfer.unissued_bytes(), kLocalChunkBytes)};
  uint8_t* from = request.host + transfer.issued_bytes;
  uint8_t* to = local_memory_(chunk, request.is_bulk());
  if (request.kind == Kind::kRead) std::swap(from, to);
  if (request.is_bulk()) {
    copy_streaming(to, {from, chunk.bytes});
    finish_streaming();
  } else {
    std::memcpy(to, from, chunk.bytes);
  }
  transfer.issued_bytes += chunk.bytes;
  // The mapping outlives its node and its lease, so only an answer shows that the copy counted.
  if (transfer.unissued_bytes() == 0) writes_.confirm(transfer, now, out);
  return true;
}

bool Requester::transmit_data(Time now, Outbox& out) {
  Operation* const head = schedule_.head();
  const bool is_local = head && local_memory_ && head->request.is_transfer() &&
                        head->request.region == Region::kMemory;
  const auto head_if = [&](Kind kind) {
    return head && !is_local && head->request.kind == kind ? head : nullptr;
  };
  if (head_if(Kind::kRead)) reads_.release_early();
  const bool wrote = writes_.transmit(head_if(Kind::kWrite), now, out);
  const bool read = reads_.transmit(head_if(Kind::kRead), now, out);
  const bool copied = is_local && copy_locally(*head, now, out);
  if (head) head->begun |= head->issued_bytes > 0;
  if (!head && !local_memory_ && !link_.is_idma()) {
    if (Operation* const early = schedule_.read_behind_chain()) {
      reads_.ask_early(*early, commands_.flight().next(), now, out);
    }
  }
  return wrote || read || copied;
}

bool Requester::poll(Time now, Outbox& out) {
  finish_streaming();
  if (failure_) {
    send_close(now, out);
    return false;
  }
  schedule_.sweep(commands_.flight().base());
  while (const Operation* withdrawn = schedule_.take_withdrawn()) commands_.resend(*withdrawn);
  if (challenge_) answer_challenge(now, out);
  commands_.transmit(now, out);
  const bool sent_data = transmit_data(now, out);
  const bool advanced = advance_schedule(now, out);
  keep_alive(now, out);
  return sent_data || advanced || failure_;
}

bool Requester::is_time_to_poll(Time now) {
  // An iDMA node sends each event once, so a host that waits for one must ask now and then.
  if (!link_.is_idma() || schedule_.is_idle()) {
    poll_at_ = kNever;
    return false;
  }
  const bool starts = poll_at_ == kNever || poll_interval_ == 0ns;
  if (!starts && now < poll_at_) return false;
  poll_interval_ = starts ? 4 * link_.probe_timeout() : std::min<Duration>(4 * poll_interval_, 1s);
  poll_at_ = now + poll_interval_;
  return !starts;
}

void Requester::answer_challenge(Time now, Outbox& out) {
  const uint32_t token = *std::exchange(challenge_, std::nullopt);
  commands_.answer_challenge(token, now, out);
  writes_.forget_path();
  reads_.forget_path();
  // A token stands for a path, and a node asks again if the answer is slow.
  link_.counters.migrations += std::exchange(answered_, token) != token;
}

void Requester::keep_alive(Time now, Outbox& out) {
  if (const std::optional<Failure> verdict = liveness_.verdict(now)) {
    fail(*verdict);
    // A visitor may be all that keeps its lease, and may connect again before that expires.
    if (session().connect.visitor) close_at_ = kNever;
    return;
  }
  for (const Flight* flight : {&writes_.flight(), &reads_.flight(), &commands_.flight()}) {
    if (flight->is_stalled(now, 2 * kPeerTimeout)) {
      return fail({Error::kUnreachable,
                   "small packets reach it, but large ones have stopped; the path's MTU may have "
                   "shrunk, so open the device again"});
    }
  }
  const bool is_due = liveness_.take_keep_alive(now);
  const bool asks = is_time_to_poll(now) || is_due;
  if (asks || commands_.owes_receipt()) commands_.send_keep_alive(asks, now, out);
  if (is_due && liveness_.is_doubtful()) {
    send_hello(session().connect.nonce, kInfoFrameBytes, link_.channel.path(), out);
  }
}

Time Requester::deadline() const {
  if (failure_) return close_at_;
  return std::min({writes_.deadline(), reads_.deadline(), commands_.deadline(),
                   liveness_.deadline(), poll_at_});
}

void Requester::fail(const Failure& cause) {
  if (failure_) return;
  failure_ = cause;
  schedule_.sweep(commands_.flight().base());
  schedule_.fail_all(cause);
  close_at_ =
      Time::zero();  // If the node still hears us, it need not wait for the lease to expire.
}

void Requester::close() { fail({Error::kLeaseEnded, "the device is closed"}); }

void Requester::send_close(Time now, Outbox& out) {
  if (now < close_at_) return;
  if (closes_left_-- == 0) {
    close_at_ = kNever;
    return;
  }
  link_.send(out, now, {.opcode = Opcode::kClose, .reply_wanted = true}, Close{Syndrome::kClosed});
  close_at_ = now + std::clamp<Duration>(link_.probe_timeout(), 10ms, 100ms);
}

Requester::Status Requester::status() const {
  return {link_.counters, schedule_.signals(), link_.round_trip(), writes_.window_bytes(),
          reads_.window_bytes()};
}

}  // namespace isof
