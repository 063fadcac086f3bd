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

/// All rows of some of a Jacobian's columns. Other ranks have the rest.
struct Shard {
  Tensor matrix;
  std::int64_t start = 0;
  std::int64_t columns = 0;  ///< Of the whole.
  int position = 0;          ///< Among the shards.
  /// Concatenates a vector over each shard's columns into one over all columns.
  TensorFunction joined;
  /// Stacks a tensor from each shard along a new first axis.
  TensorFunction stacked;
};

struct detail::WeightingRule {
  std::string_view name;
  bool takes_square = true;
  MatrixRule weigh;
  state::Entries state;
  int depth = 0;  ///< How many weightings are inside it.
  bool ignores_values = false;

  /// `weigh`, on a matrix that has been checked for it.
  Tensor operator()(const Tensor& matrix, Transaction& changes) const;
};

struct detail::AggregatorRule {
  enum class Route : std::uint8_t { direct, weighs_jacobian, weighs_gramian };

  std::string_view name;
  Route route = Route::direct;
  /// Gives the direction on the direct route, and otherwise the weights. If it is empty, `apply_to_shard` is
  /// given the whole Jacobian as one shard.
  MatrixRule apply;
  state::Entries state;
  std::optional<Weighting> weighting;
  /// A shard's piece of the direction. Set if the direct route does not need the whole Jacobian.
  std::function<Tensor(const Shard& shard, Transaction& changes)> apply_to_shard;

  struct Result {
    Tensors pieces;
    std::optional<Tensor> weights;
  };
  Result operator()(const Blocks& jacobian, Transaction& changes) const;
};

using detail::AggregatorRule;
using detail::WeightingRule;

}  // namespace jacana::jd
