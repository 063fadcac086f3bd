#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/descent/memory.hpp"
#include "runtime/descent/pullbacks.hpp"
#include "runtime/jacobian/rows.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana::jd {
namespace {

using autodiff::Origins;
using Equations = std::vector<trace::Equation>;

constexpr std::string_view operation = "mtl_backward";

void check_losses(const Tensors& losses) {
  check_targets(operation, "loss", losses);
  for (const Tensor& loss : losses) {
    if (loss.ndim() == 0) continue;
    throw ShapeError(
        fmt::format("mtl_backward: a loss has the shape {}. Give a list with one scalar for each task.",
                    to_string(loss.shape())));
  }
}

std::vector<Variables> heads_of(const TapeState& tape, const Tensors& losses, const Tensors& features,
                                const std::optional<std::vector<Variables>>& given) {
  if (given && given->size() != losses.size()) {
    throw ValueError(fmt::format("mtl_backward: tasks_params has {} lists for {} losses. Give one for each.",
                                 given->size(), losses.size()));
  }
  std::vector<Variables> heads;
  for (const Tensor& loss : losses)
    heads.push_back(given ? state::distinct((*given)[heads.size()])
                          : upstream_variables(tape, {loss}, features));
  return heads;
}

void check_disjoint(const Variables& shared, const std::vector<Variables>& heads) {
  std::unordered_set<const void*> in_trunk;
  for (const Variable& variable : shared) in_trunk.insert(variable.identity());
  for (std::size_t task = 0; task < heads.size(); ++task) {
    for (const Variable& variable : heads[task]) {
      if (!in_trunk.contains(variable.identity())) continue;
      throw ValueError(
          fmt::format("mtl_backward: a Variable of shape {} is both shared and in task {}. Give "
                      "tasks_params and shared_params that do not overlap, or call backward.",
                      to_string(variable.shape()), task));
    }
  }
}

/// Pulls each loss back as far as the features, and no further, even if one feature feeds another.
class Heads {
 public:
  Heads(const TapeState& tape, const Tensors& features)
      : tape_(tape), equations_(tape.equations().begin(), tape.equations().end()), rows_(features.size()) {
    for (const Tensor& feature : features) {
      feature_ids_.insert(id_of(feature));
      features_.push_back({type_of(feature), {feature}});
    }
    for (trace::Equation& equation : equations_) {
      for (Tensor& output : equation.outputs) {
        if (is_feature(output)) output = ops::alias(output);
      }
    }
  }

  void pull_back(const Tensor& loss, const Variables& variables) {
    Origins origins = origins_of(operation, tape_, variables);
    for (autodiff::Origin& origin : origins)
      std::erase_if(origin.tensors, [&](const Tensor& read) { return is_feature(read); });
    const Tensors found = autodiff::transpose(
        autodiff::linearize(equations_, trace::joined(features_, origins), {loss}), {ones_like(loss)});
    for (std::size_t k = 0; k < features_.size(); ++k) rows_[k].push_back(found[k]);
    variables_.insert(variables_.end(), variables.begin(), variables.end());
    for (std::size_t i = 0; i < variables.size(); ++i) {
      Tensor& total = gradients_[variables[i].internal().grad];
      total = ops::derivative_sum(total, ops::or_zeros(found[features_.size() + i], origins[i].type));
    }
  }

  /// For each feature, its cotangents in the order of the losses. Undefined if no loss depends on it.
  Tensors cotangents() const {
    Tensors stacks;
    for (std::size_t k = 0; k < features_.size(); ++k) {
      const bool used = std::ranges::any_of(rows_[k], &Tensor::defined);
      stacks.push_back(used ? stack(ops::or_zeros(rows_[k], Types(rows_[k].size(), features_[k].type)))
                            : Tensor{});
    }
    return stacks;
  }

  void add_to_grads(state::Transaction& changes) const {
    for (const Variable& variable : state::distinct(variables_))
      add_into(variable.internal().grad, gradients_.at(variable.internal().grad), changes);
  }

 private:
  bool is_feature(const Tensor& tensor) const { return feature_ids_.contains(id_of(tensor)); }

  const TapeState& tape_;
  Equations equations_;
  std::unordered_set<TensorId> feature_ids_;
  Origins features_;
  std::vector<Tensors> rows_;
  Variables variables_;
  std::unordered_map<state::SlotPointer, Tensor> gradients_;
};

/// Pulls the rows of `cotangents` back through a linear map, as one batch or in chunks.
Tensors pulled_back(const trace::Program& trunk, const Tensors& cotangents, std::int64_t rows,
                    const autodiff::JacobianPlan& plan) {
  const auto row = [&](const Tensor& index) {
    // The last chunk may run past the end, and what it finds there is cut off.
    const Tensor position = minimum(index, rows - 1);
    Tensors seeds = cotangents;
    for (Tensor& seed : seeds) seed = seed.defined() ? take(seed, position, {.axis = 0}) : seed;
    return autodiff::transpose(trunk, seeds);
  };
  return autodiff::stack_rows(row, rows, plan);
}

}  // namespace

void mtl_backward(Tape& tape, const Tensors& losses, const Tensors& features,
                  const MtlBackwardOptions& options) {
  TapeState& recorded = tape.internal();
  const autodiff::JacobianPlan plan{.operation = operation, .chunk_size = options.chunk_size};
  check_losses(losses);
  check_targets(operation, "feature", features);
  autodiff::check_plan(plan);
  const Variables shared = options.shared_params ? state::distinct(*options.shared_params)
                                                 : upstream_variables(recorded, features);
  const Origins origins = origins_of(operation, recorded, shared);
  const std::vector<Variables> tasks = heads_of(recorded, losses, features, options.tasks_params);
  check_disjoint(shared, tasks);
  const std::int64_t rows = std::ssize(losses);
  check_row_counts(operation, shared, rows);

  recorded.use([&] {
    Heads heads(recorded, features);
    for (std::int64_t task = 0; task < rows; ++task) heads.pull_back(losses[task], tasks[task]);
    const trace::Program trunk = autodiff::linearize(recorded.equations(), origins, features);
    state::Transaction changes(operation);
    heads.add_to_grads(changes);
    add_to_jacs(shared, pulled_back(trunk, heads.cotangents(), rows, plan), rows, changes);
    changes.commit();
    return true;
  });
}

}  // namespace jacana::jd
