// Turns the protocol's codes into failures that a user can act on.
#pragma once

#include "protocol/operation.hpp"

namespace isof {

Failure explain(const Operation& failed_command);
Failure explain(Fault fault);
Failure explain_end(Syndrome reason);

// Adds what is known about the outcome of an operation that `cause` interrupted.
Failure explain_cut_short(const Operation& operation, const Failure& cause);

std::string hex(uint64_t value);

}  // namespace isof
