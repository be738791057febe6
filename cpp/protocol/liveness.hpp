// Decides when to send a keep-alive, when a silent node counts as gone, and why.
#pragma once

#include <optional>

#include "protocol/datagram.hpp"
#include "protocol/failure.hpp"
#include "wire/layout.hpp"

namespace isof {

class Liveness {
 public:
  Liveness(uint64_t node, uint64_t boot, Time now) : node_(node), boot_(boot) { heard(now); }

  void heard(Time at);

  // Anyone on the path can forge these two, so they count only once the node is silent.
  void take_discovery(const Info& info);
  void take_port_closed() { hint_ = Hint::kPortClosed; }

  // True once for each keep-alive to send.
  bool take_keep_alive(Time now);
  Time deadline() const { return keep_alive_at_; }

  // Whether to ask who is there, as well.
  bool is_doubtful() const { return unanswered_ > 2; }
  int unanswered() const { return unanswered_; }
  std::optional<Failure> verdict(Time now) const;

 private:
  enum class Hint { kNone, kPortClosed, kAnswersDiscovery, kRestarted, kAnotherNode };

  uint64_t node_, boot_;
  Time heard_at_, keep_alive_at_;
  int unanswered_;
  Hint hint_;
};

}  // namespace isof
