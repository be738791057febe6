// All of a node's protocol work, behind one entry for datagrams and one for time.
#pragma once

#include "protocol/listener.hpp"
#include "protocol/loopback.hpp"

namespace isof {

class NodeEngine {
 public:
  // The slots outlive the engine.
  NodeEngine(NodeSettings settings, const std::vector<Slot*>& slots);
  NodeEngine(const NodeEngine&) = delete;

  // True if the datagram brought work, after which more is likely to follow at once.
  bool handle(const Datagram& datagram, Time now, Outbox& out);

  // Call after each batch of datagrams, when a slot has changed, at the deadline, and again while
  // it returns true.
  bool poll(Time now, Outbox& out);
  Time deadline() const;

  void shut_down(Time now, Outbox& out);

  // A manager's leases go on.
  void use_key(const Key& key, Outbox& out);

  Listener& listener() { return listener_; }

 private:
  bool deliver(const Datagram& datagram, Time now, Outbox& out);
  Dialer::Settings dialer_settings(const Transfer& transfer, const Path& path);

  NodeSettings settings_;
  Router router_;
  std::deque<Tenancy> slots_;
  Listener listener_{settings_, slots_, router_};
  Loopback::Datagrams looped_;
  uint64_t nonces_ = 0;
};

}  // namespace isof
