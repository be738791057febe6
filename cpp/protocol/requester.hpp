// The host's end of a connection. It drives all recovery, so that the node's end stays small.
#pragma once

#include <functional>

#include "protocol/command_lane.hpp"
#include "protocol/liveness.hpp"
#include "protocol/schedule.hpp"
#include "protocol/transfer_lane.hpp"

namespace isof {

class Requester {
 public:
  struct Settings {
    Session session;
    Path path;
    Duration round_trip;
    size_t receive_buffer_bytes;  // What this host can take at once.
  };

  struct Status {
    Counters counters;
    Signals signals;
    Duration round_trip;
    size_t write_window_bytes, read_window_bytes;
  };

  Requester(const Settings& settings, Time now);
  Requester(const Requester&) = delete;

  // Throws a Failure if the request is out of range or the connection has ended.
  OperationId submit(Request request);

  // See Schedule.
  void cancel(OperationId id) {
    if (!failure_) writes_.let_go_of(id);
    schedule_.cancel(id);
  }
  void withdraw(OperationId id, const std::optional<Failure>& reason) {
    schedule_.withdraw(id, reason);
  }
  void acknowledge(const Completion& failed) { schedule_.acknowledge(failed); }
  bool has_begun(OperationId id) const { return schedule_.has_begun(id); }
  std::optional<Completion> take_completion() { return schedule_.take_completion(); }
  bool is_idle() const { return schedule_.is_idle(); }

  // Gives the device's memory at a range, in a mapping that this host shares with the node.
  using LocalMemory = std::function<uint8_t*(const Range&, bool is_bulk)>;
  void use_local_memory(LocalMemory memory) { local_memory_ = std::move(memory); }

  // How many keep-alives in a row got no answer, which tells the driver to try another path.
  int silence() const { return failure_ ? 0 : liveness_.unanswered(); }
  void move_to(const Path& path) { link_.channel.move_to(path); }

  void handle(const Datagram& datagram, Time now);
  void handle_port_closed();

  // Completes operations and sends one burst at most. While it returns true, there may be more.
  bool poll(Time now, Outbox& out);
  Time deadline() const;

  // Fails every operation and asks the node to end the lease. Poll until `is_closed()`.
  void close();
  bool has_failed() const { return failure_.has_value(); }
  bool is_closed() const { return failure_ && close_at_ == kNever; }

  const Session& session() const { return link_.channel.session(); }
  Status status() const;

 private:
  void check(const Request& request) const;
  void handle_event(const Frame& frame);
  bool advance_schedule(Time now, Outbox& out);
  bool transmit_data(Time now, Outbox& out);
  bool copy_locally(Operation& transfer, Time now, Outbox& out);
  bool is_time_to_poll(Time now);
  void answer_challenge(Time now, Outbox& out);
  void keep_alive(Time now, Outbox& out);
  void send_close(Time now, Outbox& out);
  void fail(const Failure& cause);

  Link link_;
  WriteLane writes_;
  ReadLane reads_;
  CommandLane commands_;
  Schedule schedule_;
  Liveness liveness_;
  LocalMemory local_memory_;
  std::optional<uint32_t> challenge_;  // The token of one that we have yet to answer.
  std::optional<uint32_t> answered_;
  Time poll_at_ = kNever;
  Duration poll_interval_{};
  uint32_t event_sequence_ = 0;
  std::optional<Failure> failure_;
  Time close_at_ = kNever;
  int closes_left_ = 8;
};

}  // namespace isof
