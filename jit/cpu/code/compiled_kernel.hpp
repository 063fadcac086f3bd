#pragma once

#include <cstdint>

namespace jacana::ir {

/// A kernel that a back end has made ready to run. Immutable, so threads may share it.
class CompiledKernel {
 public:
  virtual ~CompiledKernel() = default;

  /// `arguments` holds pointers and integers alike; `begin` and `end` are `range_begin` and `range_end`.
  /// The caller has set rounding to nearest and switched off the flushing of subnormals.
  virtual void run(const std::int64_t* arguments, std::int64_t begin, std::int64_t end) const = 0;
  /// Takes now the memory and the code that any later run could need.
  virtual void prepare() const {}
  /// Whether a run now would be the interpreter's.
  virtual bool interpreted() const { return false; }
};

}  // namespace jacana::ir
