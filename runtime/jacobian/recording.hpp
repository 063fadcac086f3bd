#pragma once

#include "runtime/core/checks.hpp"
#include "runtime/linearize/dependents.hpp"
#include "runtime/linearize/linear_map.hpp"

namespace jacana::autodiff {

/// The equations of this thread that depend on watched tensors. Tapes and transforms both record with it.
class Recording : public Dependents {
 public:
  void watch(const Tensor& x) { ids_.insert(id_of(x)); }
  bool watches(const Tensor& x) const override { return holds(x); }
  std::span<const trace::Equation> equations() const { return equations_; }
  void clear() {
    equations_ = std::vector<trace::Equation>();
    ids_ = trace::Ids();
  }
};

}  // namespace jacana::autodiff
