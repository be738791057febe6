#pragma once

#include <nanobind/nanobind.h>

#include "crypto/aes.hpp"

namespace isof {

namespace nb = nanobind;

using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

Key key_from(const nb::bytes& bytes);

void bind_host(nb::module_& module);
void bind_node(nb::module_& module);

}  // namespace isof
