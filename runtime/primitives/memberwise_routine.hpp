#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::ops {

/// A routine that works on each member of a batch alone, so that its Jacobian is block diagonal.
class MemberwiseRoutine : public ir::Routine {
 public:
  /// Every operand is this many runs of equal length.
  virtual std::int64_t members() const = 0;
};

}  // namespace jacana::ops
