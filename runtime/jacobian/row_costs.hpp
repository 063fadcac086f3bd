#pragma once

#include "jit/lazy/estimate.hpp"
#include "runtime/core/program.hpp"

/// The cost model of Jacobians. A `row` maps an index to one row or column.
namespace jacana::autodiff {

/// The most bytes of intermediates that are live at once if nothing fuses.
double peak_bytes(const trace::Program& program);

/// The elements of all that a program computes.
double elements_computed(const trace::Program& program);

/// The rows with these numbers, stacked.
Tensors batched_rows(const trace::Program& row, const Tensor& indices);

/// Asks the compiler what `count` rows would take all at once, with the structure that it finds in them, and
/// with `finish` applied to the stacked rows. Nothing if the rows cannot simply be batched.
std::optional<lazy::Estimate> cost_at_once(const trace::Program& row, std::int64_t count,
                                           const std::function<Tensors(const Tensors&)>& finish = nullptr);

}  // namespace jacana::autodiff
