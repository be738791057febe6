// The node's end of one connection. It retransmits nothing but its latest event: the host asks
// again for whatever else was lost.
#pragma once

#include "protocol/channel.hpp"
#include "protocol/command_queue.hpp"

namespace isof {

class Responder {
 public:
  static constexpr Duration kLeaseSilence = 10s;

  Responder(const Session& session, const Path& path, Slot& slot, Time now);

  // False if the frame was forged or replayed.
  bool handle(const Frame& frame, const Datagram& datagram, Time now, Outbox& out);

  // Call after each batch of datagrams, when the slot has changed, and at the deadline.
  void poll(Time now, Outbox& out);
  Time deadline() const;

  // Ends the lease. Until it is destroyed, the responder answers every frame with the reason.
  void end(Syndrome reason, Outbox& out);
  bool ended() const { return ended_ != Syndrome::kOk; }

  const Channel& channel() const { return channel_; }

 private:
  void place(const Frame& frame, Outbox& out);
  void serve_read(const Frame& frame, uint32_t delay_us, Outbox& out);
  void take_command(const Frame& frame, uint32_t delay_us, Outbox& out);
  void take_receipts(uint32_t replied, uint32_t event_seen);
  void run_commands(Outbox& out, const CommandQueue::Entry* answered_by_caller = nullptr);
  void send_reply(const CommandQueue::Entry& entry, std::optional<uint32_t> delay_us, Outbox& out);
  void send_ack(Time now, Outbox& out);
  void send_event(Time now, Outbox& out);
  uint8_t* locate(const Reth& reth, Access access);

  Channel channel_;
  Slot& slot_;
  uint32_t first_r_key_;
  Syndrome ended_ = Syndrome::kOk;
  Time heard_at_;

  uint64_t writes_placed_;  // Every PSN below it is in memory.
  uint64_t writes_end_;     // One past the highest PSN placed.
  BitRing<kMaxWindowPackets> placed_;
  uint64_t newest_number_ = 0;
  Time newest_arrived_{};
  uint32_t ecn_marks_ = 0;
  bool ack_due_ = false;

  CommandQueue commands_;

  Signals signals_;
  uint32_t event_sequence_ = 0;
  bool event_due_ = false;
  Time event_resend_at_ = kNever;
  Duration event_interval_{};
};

}  // namespace isof
