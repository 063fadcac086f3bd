#pragma once

#include "runtime/descent/arguments.hpp"
#include "runtime/descent/blocks.hpp"
#include "runtime/descent/memory.hpp"

/// What a weighting or an aggregator does. It only proposes changes of its state: whoever called it commits
/// them, together with its own.
namespace jacana::jd {

using state::Transaction;

/// From a real matrix with one row or more, in a working dtype, to a vector.
using MatrixRule = std::function<Tensor(const Tensor& matrix, Transaction& changes)>;

struct detail::WeightingRule {
  std::string_view name;
  bool takes_square = true;
  MatrixRule weigh;
  state::Entries state;
  int depth = 0;  ///< How many weightings are inside it.

  /// `weigh`, on a matrix that has been checked for it.
  Tensor operator()(const Tensor& matrix, Transaction& changes) const;
};

struct detail::AggregatorRule {
  enum class Route : std::uint8_t { direct, weighs_jacobian, weighs_gramian };

  std::string_view name;
  Route route = Route::direct;
  /// Gives the direction on the direct route, and otherwise the weights.
  MatrixRule apply;
  state::Entries state;
  std::optional<Weighting> weighting;

  struct Result {
    Tensors pieces;
    std::optional<Tensor> weights;
  };
  Result operator()(const Blocks& jacobian, Transaction& changes) const;
};

using detail::AggregatorRule;
using detail::WeightingRule;

}  // namespace jacana::jd
