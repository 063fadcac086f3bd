#pragma once

#include "jit/kernel/scalar_builder.hpp"

namespace jacana::ir {

/// Throws `std::logic_error` unless the operands' types fit a lanewise operation.
void check_types(Op op, Type type, Scalar a, Scalar b, Scalar c);

/// A constant or an existing value that always equals this lanewise operation, or nothing.
Scalar simplify(Op op, Type type, Scalar a, Scalar b, Scalar c);

}  // namespace jacana::ir
