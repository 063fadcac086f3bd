#pragma once

#include <optional>

#include "jit/graph/graph.hpp"

/// Questions about a scalar function, answered by recording it.
namespace jacana::passes {

struct KnownOperand {
  DType dtype = float64;
  std::optional<ir::Constant> value;
};

/// Its result, if the operands that are known decide it.
std::optional<ir::Constant> folded(const ir::ScalarFunction& function, std::span<const KnownOperand> operands,
                                   DType result);

/// Whether it adds two real numbers of this dtype.
bool is_sum(const ir::ScalarFunction& function, DType dtype);

/// Whether it subtracts the second of two such numbers from the first.
bool is_difference(const ScalarFunction& function, DType dtype);
/// Whether it gives its only operand, a real number of this dtype.
bool is_identity(const ScalarFunction& function, DType dtype);

/// Whether it tests two integers of this dtype for equality.
bool is_equality(const ir::ScalarFunction& function, DType dtype);

}  // namespace jacana::passes
