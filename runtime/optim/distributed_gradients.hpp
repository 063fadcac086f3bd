#pragma once

#include "jacana/variable.hpp"

namespace jacana::distribute {

/// What an optimizer's step goes by.
struct StepInputs {
  /// One for each Variable. One that is undefined is passed over.
  Tensors gradients;
  /// A bool scalar for each Variable, false if it is to be passed over too; or undefined.
  Tensors wanted;
  Tensor allowed;
  Tensor lr;
};

/// If any of the Variables is mirrored: the mean gradients of those that are, with zeros from the ranks that
/// have none; rank 0's rate; and a step that is allowed on all ranks or on none. Otherwise `own`.
StepInputs agreed_step(const std::vector<Variable>& params, StepInputs own);

}  // namespace jacana::distribute
