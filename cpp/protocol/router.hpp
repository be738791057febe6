// A node's forwarding table. It relays frames between neighbours without opening them, and wraps
// this node's own frames to nodes that it reaches by their virtual id.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "protocol/datagram.hpp"
#include "wire/frame.hpp"

namespace isof {

Path path_via(const Route& route);

class Router {
 public:
  // Puts a routing header before each datagram whose path is routed.
  class Wrapper final : public Outbox {
   public:
    Wrapper(const Router& router, Outbox& out) : router_(router), out_(out) {}
    uint8_t* append(const Path& path, size_t bytes) override;

   private:
    const Router& router_;
    Outbox& out_;
  };

  static bool is_routed(Bytes datagram) {
    return !datagram.empty() && Opcode(datagram[0]) == Opcode::kRouted;
  }

  void configure(uint32_t own_id, const std::vector<Route>& routes, bool is_closed);
  uint32_t own_id() const { return own_id_; }
  const Route* find(uint32_t destination_id) const;

  // Whether copies may go to and come from that node. A closed table lists all that may.
  bool may_exchange_with(uint32_t id) const;

  // Forwards or drops a routed datagram, unless it is for this node: then returns its path.
  std::optional<Path> handle(const Datagram& datagram, Outbox& out);

  uint64_t forwarded = 0, not_forwarded = 0;

 private:
  void send_notice(const Datagram& datagram, const Path& back, const Route* route, Outbox& out);

  uint32_t own_id_ = 0;
  bool is_closed_ = false;
  std::map<uint32_t, Route> routes_;
  std::set<std::pair<Block, uint32_t>> neighbours_;
};

}  // namespace isof
