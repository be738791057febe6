// A node's engine: answers discovery, admits connections and hands each its frames.
#pragma once

#include <map>

#include "protocol/responder.hpp"

namespace isof {

struct NodeSettings {
  Key key{};
  uint64_t node = 0;
  uint64_t boot = 0;  // Never the same twice for one key.
  NodeKind kind = NodeKind::kSoftware;
  uint32_t capabilities = 0;
  uint64_t memory_bytes = 0;
  uint32_t window_bytes = 0;
  uint32_t window_packets = kMaxWindowPackets;
  uint32_t max_payload_bytes = 0;
  uint32_t cached_replies = 64;
  uint32_t command_steps = 128;
};

class Listener {
 public:
  // The slots outlive the listener.
  Listener(const NodeSettings& settings, std::vector<Slot*> slots)
      : settings_(settings), slots_(std::move(slots)), epochs_(slots_.size()) {}

  // True if the datagram brought work, after which more is likely to follow at once.
  bool handle(const Datagram& datagram, Time now, Outbox& out);

  // Call after each batch of datagrams, when a slot has changed, and at the deadline.
  void poll(Time now, Outbox& out);
  Time deadline() const;

  void shut_down(Outbox& out);

  // The paths of the live connections.
  const std::vector<Path>& peers() const { return peers_; }
  bool take_peers_changed();

 private:
  void send_info(const Block& nonce, Refusal refusal, size_t bytes, const Path& path, Outbox& out);
  void send_accept(const Channel& channel, Outbox& out);
  Refusal connect(const Frame& frame, const Path& path, Time now, Outbox& out);
  bool supports(const Connect& connect) const;
  std::optional<uint32_t> find_slot(uint32_t wanted, Slot::State state) const;
  void forget_oldest_ended();

  NodeSettings settings_;
  std::vector<Slot*> slots_;
  std::vector<uint32_t> epochs_;
  uint64_t counter_ = 1;
  std::vector<Path> peers_, next_peers_;
  std::map<uint32_t, Responder> connections_;
};

}  // namespace isof
