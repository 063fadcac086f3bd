#pragma once

#include <cstdint>

#include "jit/kernel/kernel.hpp"

namespace jacana::ir {

/// True for the operations from `add` to `convert_unsigned`, whose lane depends on that lane's operands
/// alone.
constexpr bool is_lanewise(Op op) { return op >= Op::add && op <= Op::convert_unsigned; }

/// The meaning of a lanewise operation, on bits that are zero-extended; a mask is 0 or 1.
/// `operand_type` is the type of `a`. Constant folding and the interpreter both rest on this.
std::uint64_t evaluate(Op op, Type type, Type operand_type, std::uint64_t a, std::uint64_t b,
                       std::uint64_t c);

}  // namespace jacana::ir
