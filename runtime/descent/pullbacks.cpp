#include "runtime/descent/pullbacks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "runtime/descent/arguments.hpp"
#include "runtime/descent/memory.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::jd {

using Ids = std::unordered_set<TensorId>;

void check_targets(std::string_view operation, std::string_view role, const Tensors& tensors) {
  if (std::ranges::all_of(tensors, [](const Tensor& tensor) { return tensor.size() == 0; }))
    throw ValueError(fmt::format("{}: there is no {}. Give one or more.", operation, role));
  Ids seen;
  for (const Tensor& tensor : tensors) {
    check_differentiable(operation, fmt::format("a {}", role), tensor.dtype());
    if (seen.insert(id_of(tensor)).second) continue;
    throw ValueError(
        fmt::format("{}: {} {} is listed before too. List each once.", operation, role, seen.size()));
  }
}

autodiff::Origins origins_of(std::string_view operation, const TapeState& tape, const Variables& variables) {
  return tape.origins_of(operation, Sources(variables.begin(), variables.end()));
}

Variables upstream_variables(const TapeState& tape, const Tensors& targets, const Tensors& stops) {
  Ids stopped;
  for (const Tensor& stop : stops) stopped.insert(id_of(stop));
  Ids reached;
  const auto reach = [&](const Tensor& tensor) {
    if (is_inexact(tensor.dtype()) && !stopped.contains(id_of(tensor))) reached.insert(id_of(tensor));
  };
  const auto is_reached = [&](const Tensor& tensor) { return reached.contains(id_of(tensor)); };
  std::ranges::for_each(targets, reach);
  for (const trace::Equation& equation : std::views::reverse(tape.equations())) {
    if (std::ranges::none_of(equation.outputs, is_reached)) continue;
    for (std::size_t i = 0; i < equation.inputs.size(); ++i) {
      if (equation.primitive->differentiates(i)) reach(equation.inputs[i]);
    }
  }
  Variables found = tape.variables_read(is_reached);
  std::erase_if(found, [](const Variable& variable) { return !variable.trainable(); });
  return found;
}

void check_row_counts(std::string_view operation, const Variables& variables, std::int64_t rows) {
  for (const Variable& variable : variables) {
    const std::optional<Tensor> held = variable.jac();
    if (!held || rows_of(*held) == rows) continue;
    throw ShapeError(
        fmt::format("{}: a Jacobian of {} rows cannot be added to a .jac of shape {}. Call "
                    "jac_to_grad first, or set .jac to None.",
                    operation, rows, to_string(held->shape())));
  }
}

void add_to_jacs(const Variables& variables, const Tensors& blocks, std::int64_t rows,
                 state::Transaction& changes) {
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const TensorType type{variables[i].true_dtype(), trace::prepended(rows, variables[i].shape()),
                          variables[i].internal().type.device};
    add_into(variables[i].internal().jac, ops::or_zeros(blocks[i], type), changes);
  }
}

}  // namespace jacana::jd
