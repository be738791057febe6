// Models of the senders that iRDMA is compared with. Both send at the link's rate, use iRDMA's
// packet size, and are acknowledged packet by packet.
#pragma once

#include "tests/sim/network.hpp"

namespace isof::sim {

enum class Rival {
  // RoCE's recovery without pause frames: the receiver drops what follows a gap and reports the gap
  // once, and the sender starts again there. At most twice the path's capacity is in flight.
  kGoBackN,
  // Selective retransmission, with no bound on what is in flight.
  kNoFlowControl,
};

// The time until every sender has had all its bytes acknowledged by one receiver.
Duration write_with(Rival rival, Network& network, size_t senders, size_t bytes_each);

}  // namespace isof::sim
