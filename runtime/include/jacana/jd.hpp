#pragma once

#include "jacana/jd/aggregators.hpp"
#include "jacana/jd/scalarizers.hpp"
#include "jacana/tape.hpp"

/// Jacobian descent: training on several losses, by aggregating their gradients in place of summing them.
///
/// A Variable listed more than once counts once, at its first position. A call that throws changes nothing.
namespace jacana::jd {

using Variables = std::vector<Variable>;

struct BackwardOptions {
  std::optional<Variables> inputs;         ///< By default the trainable Variables that the losses depend on.
  std::optional<std::int64_t> chunk_size;  ///< The most rows to pull back together.
};

/// Adds to each input's `jac` one row for each element of the losses.
void backward(Tape& tape, const Tensors& losses, const BackwardOptions& options = {});

struct MtlBackwardOptions {
  /// For each loss. By default the trainable Variables that it reaches without crossing a feature.
  std::optional<std::vector<Variables>> tasks_params;
  /// By default the trainable Variables that the features depend on.
  std::optional<Variables> shared_params;
  std::optional<std::int64_t> chunk_size;
};

/// For a trunk that ends in `features`, with one head for each scalar loss. Adds to the `grad` of the heads'
/// Variables, and to the `jac` of the trunk's.
void mtl_backward(Tape& tape, const Tensors& losses, const Tensors& features,
                  const MtlBackwardOptions& options = {});

struct JacToGradOptions {
  bool retain_jac = false;
  /// Insists on an aggregator that needs only the Gramian. Those never join the Jacobians in any case.
  bool optimize_gramian_computation = false;
};

/// Aggregates the `jac`s, side by side, adds the pieces of the result to the `grad`s, and clears the `jac`s.
/// Returns the weights of the rows, if the aggregator has any.
std::optional<Tensor> jac_to_grad(const Variables& params, const Aggregator& aggregator,
                                  const JacToGradOptions& options = {});

struct GramianOptions {
  std::optional<Variables> inputs;
};

/// J J^T for the J of `backward`, in float32 or wider. It changes no Variable and does not use up the tape.
Tensor gramian(Tape& tape, const Tensors& losses, const GramianOptions& options = {});

}  // namespace jacana::jd
