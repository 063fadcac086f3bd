#pragma once

#include "jacana/variable.hpp"

namespace jacana::distribute {

/// The inputs of an optimizer's step.
struct StepInputs {
  /// One for each Variable. A Variable whose gradient is undefined is skipped.
  Tensors gradients;
  /// A bool scalar for each Variable, false if it is to be skipped too; or undefined.
  Tensors wanted;
  Tensor allowed;
  Tensor lr;
};

/// If any of the Variables is mirrored: the mean gradients of those that are, with zeros from the ranks that
/// have none; rank 0's rate; and a step that is allowed on all ranks or on none. Otherwise `own`.
StepInputs agreed_step(const std::vector<Variable>& params, StepInputs own);

}  // namespace jacana::distribute
