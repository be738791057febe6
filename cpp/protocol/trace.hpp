// Finds where a routed path breaks, with HELLOs of every hop limit, as traceroute does.
#pragma once

#include "protocol/router.hpp"

namespace isof {

class Trace {
 public:
  struct Finding {
    Syndrome syndrome;
    Route route;  // Its next hop is the node to blame.
  };

  Trace(const Route& first_hop, const Block& nonce) : first_hop_(first_hop), nonce_(nonce) {}

  void send(Time now, Outbox& out);
  void handle(const Frame& frame, Time now);

  // What the answers of the last moments show. They aren't authenticated, so they only explain.
  Finding finding(Time now) const;

 private:
  struct Answer {
    Time at = Time::min();
    Finding said{};
  };

  Route first_hop_;
  Block nonce_;  // Its last byte is replaced by the hop limit.
  Time send_at_{};
  std::array<Answer, kMaxHops + 1> answers_;
};

}  // namespace isof
