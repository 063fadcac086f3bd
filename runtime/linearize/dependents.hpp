#pragma once

#include "runtime/core/program.hpp"

namespace jacana::autodiff {

/// While it lives, it keeps the equations that depend on some tensors. Unlike a tape, it makes no difference
/// to how they run.
class Dependents : public trace::Recorder {
 public:
  enum class Through : std::uint8_t { anything, derivatives };

  /// It starts at once.
  Dependents(const Tensors& roots, Through through);
  ~Dependents() override { stop(); }

  void observe(const trace::Equation& equation, TraceId owner) override;
  bool holds(const Tensor& x) const { return ids_.contains(id_of(x)); }
  /// From the roots to `outputs`, without what those do not need.
  trace::Program program(Tensors outputs) const;

 protected:
  Dependents() = default;

  trace::Ids ids_;
  std::vector<trace::Equation> equations_;

 private:
  Tensors roots_;
  Through through_ = Through::derivatives;
};

/// What `rule` does to these tangents, of which some may be undefined. Its outputs are the rule's results.
trace::Program recorded_on(Tensors tangents, const std::function<Tensors(const Tensors&)>& rule);

}  // namespace jacana::autodiff
