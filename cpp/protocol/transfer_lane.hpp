// Cuts transfers into packets and sends again only those that were lost. Writes and reads each have
// a lane, since their data fill different directions of the path.
#pragma once

#include <map>

#include "protocol/congestion.hpp"
#include "protocol/flight.hpp"
#include "protocol/operation.hpp"

namespace isof {

class TransferLane {
 public:
  // Sends one burst at most: lost packets first, then more of `current`, which may be null.
  bool transmit(Operation* current, Time now, Outbox& out);
  Time deadline() const;

  void forget_path() { congestion_.forget_path(); }

  const Flight& flight() const { return flight_; }
  size_t window_bytes() const { return congestion_.window(); }

 protected:
  struct Piece {
    Operation* operation;
    uint64_t offset;
    uint32_t bytes;

    uint64_t address() const { return operation->request.range.address + offset; }
    bool is_bulk() const { return operation->request.is_bulk(); }
    uint8_t* host() const { return operation->request.host + offset; }
  };

  TransferLane(Link& link, size_t max_window_bytes, size_t max_burst_bytes);
  ~TransferLane() = default;

  // Puts the chosen packets on the wire and records each in the flight.
  virtual void send(std::span<const uint64_t> psns, Time now, Outbox& out) = 0;

  Piece& piece(uint64_t psn) { return pieces_[flight_.index(psn)]; }
  // Gives the operation's next bytes the PSN that is `ahead` past the flight's next.
  uint64_t cut(Operation& operation, uint32_t bytes, size_t ahead);
  void deliver(uint64_t psn, uint64_t echo, Time now);
  void answered(const Feedback& feedback, uint64_t psn, Time now);
  static uint32_t cost(uint32_t bytes);

  Link& link_;
  Flight flight_;
  Congestion congestion_;
  size_t max_burst_bytes_;

 private:
  bool send_probe(Time now, Outbox& out);
  size_t allowance(size_t wanted_bytes, Time now);

  std::vector<Piece> pieces_;
  std::vector<uint64_t> chosen_;
  bool is_paced_ = false;
};

class WriteLane final : public TransferLane {
 public:
  explicit WriteLane(Link& link);
  void handle_ack(const Frame& frame, Time arrived, Time now);

  // Copies what it may have to send again, since a run may already wait for it at the node.
  void let_go_of(OperationId cancelled);

  // Keeps the operation open until the node has answered an empty write. The flight must have room.
  void confirm(Operation& operation, Time now, Outbox& out);

 private:
  void send(std::span<const uint64_t> psns, Time now, Outbox& out) override;

  bool wants_ack(std::span<const uint64_t> psns);

  std::map<uint64_t, std::vector<uint8_t>> kept_;  // By PSN.
  size_t unasked_bytes_ = 0;  // Sent since the last packet that asked for an acknowledgement.
  uint32_t ecn_marks_ = 0;
};

class ReadLane final : public TransferLane {
 public:
  ReadLane(Link& link, size_t receive_buffer_bytes);
  void handle_response(const Frame& frame, const Datagram& datagram, Time now);

  // Asks for the operation's first bytes to be sent once the commands below `msn`, and the run that
  // they started, are over. That saves the round trip after the run's event.
  void ask_early(Operation& operation, uint64_t msn, Time now, Outbox& out);

  // The early read is due, so what hasn't arrived must be asked for again.
  void release_early();

 private:
  void send(std::span<const uint64_t> psns, Time now, Outbox& out) override;

  bool has_early_ = false;
};

}  // namespace isof
