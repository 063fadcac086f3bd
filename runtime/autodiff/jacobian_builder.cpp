#include "runtime/autodiff/jacobian_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/autodiff/colored_passes.hpp"
#include "runtime/autodiff/rows.hpp"
#include "runtime/ops/elementwise_rule.hpp"
#include "runtime/ops/transfer.hpp"
#include "runtime/ops/views.hpp"
#include "runtime/trace/batching.hpp"
#include "runtime/trace/effects.hpp"

namespace jacana::autodiff {
namespace {

using namespace ops;
using namespace trace;

/// Whether a tangent of `origin` would lose range or digits in this dtype.
bool is_narrower(DType dtype, DType origin) {
  return result_type(real_dtype(dtype), real_dtype(origin)) != real_dtype(dtype);
}

bool any_has_effect(std::span<const Equation> equations) {
  return std::ranges::any_of(equations,
                             [](const Equation& equation) { return has_effect(*equation.primitive); });
}

class Builder {
 public:
  Builder(std::span<const Equation> equations, const Origins& origins, const Tensors& targets,
          const JacobianPlan& plan)
      : equations_(equations.begin(), equations.end()),
        origins_(origins),
        targets_(targets),
        plan_(plan),
        linear_(linearize(equations_, origins, targets)) {}

  std::vector<Tensors> run() const {
    if (const std::shared_ptr<const sparse::Plan> colored = pattern_that_pays()) {
      const Shape shape = jacobian_type(targets_[0].shape(), origins_[0].type, false).shape;
      return {{reshaped(entries(*colored).todense(), shape)}};
    }
    std::vector<Tensors> results(targets_.size(), Tensors(origins_.size()));
    if (!goes_forward()) {
      for (std::size_t target = 0; target < targets_.size(); ++target) results[target] = rows_of(target);
      return results;
    }
    for (std::size_t origin = 0; origin < origins_.size(); ++origin) {
      const Tensors columns = columns_of(origins_[origin]);
      for (std::size_t target = 0; target < targets_.size(); ++target)
        results[target][origin] = columns[target];
    }
    return results;
  }

  /// For one target and one origin.
  SparseMatrix run_sparse() {
    if (!linear_.outputs[0].defined()) linear_.outputs[0] = or_zeros({}, type_of(targets_[0]));
    return entries(*sparse::plan_for(plan_.operation, linear_, directions()));
  }

 private:
  /// The part of a shape that seeds run over.
  Shape own_axes(const Shape& shape) const { return tail(shape, plan_.batched ? 1 : 0); }

  Tensor seed(const Tensor& index, const TensorType& type) const {
    return broadcast(unit_vector(index, {type.dtype, own_axes(type.shape)}), type.shape);
  }

  sparse::Directions directions() const {
    if (plan_.mode != Mode::automatic) return {plan_.mode == Mode::forward, plan_.mode == Mode::reverse};
    if (find_equation(linear_, [](const Equation& step) { return !step.primitive->runs_backward(); }) !=
        nullptr)
      return {.reverse = false};
    const auto blocks_forward = [&](const Equation& step) {
      const auto narrows = [&](const Origin& origin) {
        return is_narrower(step.outputs[0].dtype(), origin.type.dtype);
      };
      return !step.primitive->runs_forward() ||
             (step.primitive->is_cast() && is_inexact(step.outputs[0].dtype()) &&
              std::ranges::any_of(origins_, narrows));
    };
    return {.forward = find_equation(linear_, blocks_forward) == nullptr};
  }

  bool goes_forward() const {
    const auto [forward, reverse] = directions();
    if (forward != reverse) return forward;
    std::int64_t columns = 0;
    std::int64_t rows = 0;
    for (const Origin& origin : origins_)
      columns += element_count(own_axes(origin.type.shape)) * (takes_two_passes(origin) ? 2 : 1);
    for (const Tensor& target : targets_) rows += element_count(own_axes(target.shape()));
    return columns <= rows;
  }

  bool takes_two_passes(const Origin& origin) const {
    return is_complex(origin.type.dtype) && !plan_.holomorphic;
  }

  Tensors pulled_back(std::size_t target, const Tensor& cotangent) const {
    Tensors cotangents(targets_.size());
    cotangents[target] = cotangent;
    Tensors gradients = transpose(linear_, cotangents);
    for (Tensor& gradient : gradients)
      gradient = gradient.defined() && plan_.holomorphic ? conj(gradient) : gradient;
    return gradients;
  }

  /// `unit` is real. The tangents have the origin's dtype.
  Tensors pushed_forward(const Program& linear, const Origin& origin, const Tensor& unit) const {
    const DType dtype = origin.type.dtype;
    Tensors tangents = replay(linear, {cast(unit, dtype)});
    const Tensors turned =
        takes_two_passes(origin) ? replay(linear, {make_complex(literal_like(0, unit), unit)}) : Tensors{};
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (!tangents[i].defined()) continue;
      if (!turned.empty()) tangents[i] = make_complex(real(tangents[i]), real(turned[i]));
      tangents[i] = cast(tangents[i], dtype);
    }
    return tangents;
  }

  /// Reverse mode: one target's Jacobians.
  Tensors rows_of(std::size_t target) const {
    const TensorType& type = type_of(targets_[target]);
    const auto row = [&](const Tensor& index) { return pulled_back(target, seed(index, type)); };
    Tensors results = stack_rows(row, element_count(own_axes(type.shape)), plan_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined()) continue;
      const Tensor batch_first = plan_.batched ? moveaxis(results[i], 1, 0) : results[i];
      results[i] = reshaped(batch_first, jacobian_type(type.shape, origins_[i].type, plan_.batched).shape);
    }
    return results;
  }

  /// Forward mode: the Jacobians by one origin.
  Tensors columns_of(const Origin& origin) const {
    // A map of its own keeps the other origins' tangents symbolic zeros.
    const Program own = origins_.size() == 1 ? Program{} : linearize(equations_, {origin}, targets_);
    const Program& linear = origins_.size() == 1 ? linear_ : own;
    const auto column = [&](const Tensor& index) {
      return pushed_forward(linear, origin, seed(index, {real_dtype(origin.type.dtype), origin.type.shape}));
    };
    Tensors results = stack_rows(column, element_count(own_axes(origin.type.shape)), plan_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined()) continue;
      results[i] = reshaped(moveaxis(results[i], 0, -1),
                            jacobian_type(targets_[i].shape(), origin.type, plan_.batched).shape);
    }
    return results;
  }

  /// A caller who has said how the rows are to run gets just that.
  std::shared_ptr<const sparse::Plan> pattern_that_pays() const {
    const bool is_free = plan_.vectorize != Vectorize::off && !plan_.chunk_size && !plan_.batched;
    if (!is_free || targets_.size() != 1 || origins_.size() != 1) return nullptr;
    // Ranks that meet in a collective must run the same passes.
    if (any_has_effect(equations_)) return nullptr;
    return sparse::plan_if_it_pays(linear_, directions());
  }

  SparseMatrix entries(const sparse::Plan& colored) const {
    const TensorType& origin = origins_[0].type;
    const Pass forward{{real_dtype(origin.dtype), origin.shape},
                       [&](const Tensor& unit) { return pushed_forward(linear_, origins_[0], unit); }};
    const Pass reverse{type_of(targets_[0]), [&](const Tensor& unit) { return pulled_back(0, unit); }};
    return colored_jacobian(colored, forward, reverse, origin.dtype, plan_);
  }

  std::vector<Equation> equations_;
  const Origins& origins_;
  const Tensors& targets_;
  const JacobianPlan& plan_;
  Program linear_;
};

}  // namespace

void check_plan(const JacobianPlan& plan) {
  if (plan.chunk_size.value_or(1) > 0) return;
  throw ValueError(fmt::format("{}: chunk_size is {}. Give a positive number of rows, or leave it out.",
                               plan.operation, plan.chunk_size.value_or(0)));
}

TensorType jacobian_type(const Shape& target, const TensorType& origin, bool batched) {
  return {origin.dtype, joined(target, tail(origin.shape, batched ? 1 : 0)), origin.device};
}

std::vector<Tensors> jacobians(std::span<const Equation> equations, const Origins& origins,
                               const Tensors& targets, const JacobianPlan& plan) {
  std::vector<Tensors> results = Builder(equations, origins, targets, plan).run();
  for (Tensors& blocks : results) {
    for (std::size_t i = 0; i < blocks.size(); ++i)
      blocks[i] = blocks[i].defined() ? moved(blocks[i], origins[i].type.device) : Tensor{};
  }
  return results;
}

SparseMatrix sparse_block(std::string_view operation, std::span<const Equation> equations,
                          const Origin& origin, const Tensor& target) {
  if (any_has_effect(equations)) {
    throw ValueError(
        fmt::format("{}: the function calls a collective, and the other ranks' pattern is not known. "
                    "Keep the collective outside.",
                    operation));
  }
  return Builder(equations, {origin}, {target}, {operation}).run_sparse();
}

}  // namespace jacana::autodiff
