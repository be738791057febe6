#include "protocol/liveness.hpp"

#include "protocol/dialer.hpp"

namespace isof {
namespace {

constexpr Duration kIdleInterval = 400ms;
constexpr Duration kRetryInterval = 100ms;

// Silence counts only while we ask, which a suspended process doesn't.
constexpr int kUnansweredBeforeVerdict = 8;

}  // namespace

void Liveness::heard(Time at) {
  heard_at_ = at;
  keep_alive_at_ = at + kIdleInterval;
  unanswered_ = 0;
  hint_ = Hint::kNone;
}

void Liveness::take_discovery(const Info& info) {
  hint_ = info.node != node_   ? Hint::kAnotherNode
          : info.boot == boot_ ? Hint::kAnswersDiscovery
                               : Hint::kRestarted;
}

bool Liveness::take_keep_alive(Time now) {
  if (now < keep_alive_at_) return false;
  keep_alive_at_ = now + kRetryInterval;
  ++unanswered_;
  return true;
}

std::optional<Failure> Liveness::verdict(Time now) const {
  if (unanswered_ < kUnansweredBeforeVerdict) return std::nullopt;
  if (hint_ == Hint::kRestarted) {
    return Failure(Error::kRestarted,
                   "it has restarted, and the device's memory is gone; lease a device again");
  }
  if (now - heard_at_ < kPeerTimeout) return std::nullopt;
  if (hint_ == Hint::kAnotherNode) {
    return Failure(Error::kUnreachable, "it stopped answering, and another node has its address");
  }
  if (hint_ == Hint::kAnswersDiscovery) {
    return Failure(Error::kLeaseEnded,
                   "it answers, but no longer on this connection; lease a device again");
  }
  return Failure(Error::kUnreachable, hint_ == Hint::kPortClosed
                                          ? "it stopped answering, and its port is closed"
                                          : "it stopped answering for 4 s");
}

}  // namespace isof
