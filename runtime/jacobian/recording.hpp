#pragma once

#include <unordered_set>

#include "runtime/linearize/linear_map.hpp"

namespace jacana::autodiff {

/// The equations of this thread that depend on watched tensors. Tapes and transforms both record with it.
class Recording : public trace::Recorder {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() override { stop(); }

  void start();
  void stop();
  /// Whether it listens to this thread.
  bool listening() const;
  void watch(const Tensor& x) { watched_.insert(id_of(x)); }
  void clear();

  std::span<const trace::Equation> equations() const { return equations_; }
  bool watches(const Tensor& x) const override { return watched_.contains(id_of(x)); }
  void observe(const trace::Equation& equation, TraceId owner) override;

 private:
  std::vector<trace::Equation> equations_;
  std::unordered_set<TensorId> watched_;
};

/// Throws unless `dtype` has derivatives. `role` is what has that dtype.
void check_differentiable(std::string_view operation, std::string_view role, DType dtype);

}  // namespace jacana::autodiff
