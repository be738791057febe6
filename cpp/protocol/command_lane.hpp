// Sends commands until each has its reply, and hands the replies over in order.
#pragma once

#include "protocol/flight.hpp"
#include "protocol/link.hpp"
#include "protocol/operation.hpp"

namespace isof {

class CommandLane {
 public:
  explicit CommandLane(Link& link);

  bool has_room() const { return flight_.room() > 0; }

  // The node runs the command once every write PSN below `writes_before` has been placed.
  void issue(Operation& operation, uint64_t writes_before, Time now, Outbox& out);

  // Tells the node of the operation's new `withdrawn`, unless it has answered already.
  void resend(const Operation& operation);

  // Sends what was lost, or a probe.
  bool transmit(Time now, Outbox& out);
  Time deadline() const { return flight_.deadline(link_.probe_timeout()); }

  void handle_reply(const Frame& frame, Time arrived, Time now);

  // The node has run every command below `msn`.
  void take_executed(uint32_t msn);

  // Tells the node which replies and which event it may forget.
  void send_keep_alive(bool reply_wanted, Time now, Outbox& out);
  void answer_challenge(uint32_t token, Time now, Outbox& out);
  void set_event_seen(uint32_t sequence);
  bool owes_receipt() const { return owes_receipt_; }

  const Flight& flight() const { return flight_; }

 private:
  struct Entry {
    Operation* operation;
    uint64_t writes_before;
  };

  void send(uint64_t msn, bool again, Time now, Outbox& out);
  void settle(uint64_t msn, Syndrome syndrome, Time now);

  Link& link_;
  Flight flight_;
  std::vector<Entry> entries_;
  std::vector<uint8_t> payload_;
  uint64_t executed_;
  uint32_t event_seen_ = 0;
  bool owes_receipt_ = false;
};

}  // namespace isof
