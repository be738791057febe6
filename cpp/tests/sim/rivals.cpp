#include "tests/sim/rivals.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "wire/frame.hpp"

namespace isof::sim {
namespace {

constexpr uint32_t kReceiverPort = 1;
constexpr size_t kFramingBytes = kHeaderBytes + kTagBytes;

// Far shorter than a RoCE NIC's, in the rivals' favour, but longer than a full queue takes.
constexpr Duration kTimeout = 320us;

// Data carries a PSN and a transmission number. An answer returns both, and the first missing PSN.
struct Message {
  uint32_t psn, number, first_missing, is_gap;
};

Message message_in(const Datagram& datagram) {
  Message message;
  std::memcpy(&message, datagram.bytes.data(), sizeof message);
  return message;
}

void send(Outbox& out, uint32_t port, const Message& message, size_t payload_bytes) {
  std::memcpy(out.append({.port = port}, kFramingBytes + payload_bytes), &message, sizeof message);
}

class Receiver final : public Peer {
 public:
  Receiver(Rival rival, uint32_t packets) : rival_(rival), packets_(packets) {}

  void handle(const Datagram& datagram, Time, Outbox& out) override {
    Message message = message_in(datagram);
    Flow& flow =
        flows_.try_emplace(datagram.path.port, Flow{std::vector<bool>(packets_ + 1)}).first->second;
    message.is_gap = rival_ == Rival::kGoBackN && message.psn > flow.first_missing;
    if (message.is_gap) {
      if (std::exchange(flow.reported_gap, flow.first_missing) == flow.first_missing) return;
    } else {
      flow.placed[message.psn] = true;
    }
    while (flow.placed[flow.first_missing]) ++flow.first_missing;
    message.first_missing = flow.first_missing;
    send(out, datagram.path.port, message, 0);
  }
  void poll(Time, Outbox&) override {}
  Time deadline() const override { return kNever; }

 private:
  struct Flow {
    std::vector<bool> placed;
    uint32_t first_missing = 0, reported_gap = UINT32_MAX;
  };

  Rival rival_;
  uint32_t packets_;
  std::map<uint32_t, Flow> flows_;
};

class Sender final : public Peer {
 public:
  Sender(Rival rival, const Conditions& link, uint32_t packets, Time start)
      : rival_(rival),
        payload_bytes_(payload_that_fits(link.mtu)),
        interval_(link.time_on_wire(kFramingBytes + payload_bytes_)),
        window_(uint32_t(2 * (2 * link.delay + interval_) / interval_)),
        acknowledged_(packets),
        send_at_(start),
        progress_at_(start) {}

  bool is_done() const { return base_ == acknowledged_.size(); }

  void handle(const Datagram& datagram, Time now, Outbox&) override {
    const Message answer = message_in(datagram);
    if (answer.first_missing > base_ || rival_ == Rival::kNoFlowControl) progress_at_ = now;
    for (; base_ < answer.first_missing; ++base_) acknowledged_[base_] = true;
    if (rival_ == Rival::kGoBackN) {
      next_ = answer.is_gap ? base_ : std::max(next_, base_);
    } else {
      acknowledged_[answer.psn] = true;
      give_up_on(answer.number);
    }
  }

  void poll(Time now, Outbox& out) override {
    if (!is_done() && now >= progress_at_ + kTimeout) {
      progress_at_ = now;
      if (rival_ == Rival::kGoBackN) next_ = base_;
      give_up_on(numbers_);
    }
    if (!can_send() || now < send_at_) return;
    send_at_ = now + interval_;
    const uint32_t psn = lost_.empty() ? next_++ : lost_.front();
    if (!lost_.empty()) lost_.pop_front();
    if (rival_ == Rival::kNoFlowControl) unanswered_.push_back({psn, numbers_});
    send(out, kReceiverPort, {psn, numbers_++}, payload_bytes_);
  }

  Time deadline() const override {
    return is_done() ? kNever : std::min(progress_at_ + kTimeout, can_send() ? send_at_ : kNever);
  }

 private:
  bool can_send() const {
    return !lost_.empty() || (next_ < acknowledged_.size() &&
                              (rival_ == Rival::kNoFlowControl || next_ - base_ < window_));
  }

  void give_up_on(uint32_t before_number) {
    for (; !unanswered_.empty() && unanswered_.front().number < before_number;
         unanswered_.pop_front()) {
      if (!acknowledged_[unanswered_.front().psn]) lost_.push_back(unanswered_.front().psn);
    }
  }

  Rival rival_;
  size_t payload_bytes_;
  Duration interval_;
  uint32_t window_;
  std::vector<bool> acknowledged_;
  uint32_t base_ = 0, next_ = 0, numbers_ = 0;
  std::deque<Message> unanswered_;
  std::deque<uint32_t> lost_;
  Time send_at_, progress_at_;
};

}  // namespace

Duration write_with(Rival rival, Network& network, size_t senders, size_t bytes_each) {
  const auto packets = uint32_t((bytes_each - 1) / payload_that_fits(network.conditions.mtu) + 1);
  const Time start = network.now();
  Receiver receiver(rival, packets);
  network.attach(kReceiverPort, &receiver);
  std::deque<Sender> all;
  while (all.size() < senders) {
    // Senders in lockstep would always lose to the same one at a full queue.
    Sender& sender =
        all.emplace_back(rival, network.conditions, packets, start + Duration(network.below(1000)));
    network.attach(kReceiverPort + uint32_t(all.size()), &sender);
  }
  network.run_until([&] { return std::ranges::all_of(all, &Sender::is_done); }, 1h);
  for (uint32_t port = kReceiverPort; port <= kReceiverPort + senders; ++port)
    network.attach(port, nullptr);
  return network.now() - start;
}

}  // namespace isof::sim
