#pragma once

#include <functional>

#include "runtime/core/primitive.hpp"

namespace jacana::ops {

/// As `Primitive::jvp`, for one result. It must treat further leading axes of all inputs as a batch.
using TangentRule = std::function<Tensor(const trace::Equation& at, const Tensors& dx)>;

/// The last of `inputs`, with a derivative rule in place of that of the formula that computed it.
/// `properties` says which of the others it is a function of; the rest are constants for the rule.
Tensor with_tangent_rule(const trace::Properties& properties, Tensors inputs, TangentRule rule);

/// `value`, such that a derivative by any of `sources` throws a `TypeError` with this message.
Tensor refusing_derivative(std::string_view name, const Tensors& sources, const Tensor& value,
                           const char* message);

}  // namespace jacana::ops
