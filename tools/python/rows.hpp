#pragma once

#include "tools/python/handles.hpp"

namespace jacana::python {

/// An iterator over the first axis. At its end it raises if rows were changed and none of them was then used,
/// since that loop was meant to change `x`.
nb::object rows_of(const Tensor& x);

/// After `row += y` has given `result`.
void note_rebinding(Handle& row, nb::handle result);

}  // namespace jacana::python
