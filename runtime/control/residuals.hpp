#pragma once

#include "runtime/control/scan.hpp"

namespace jacana::ops {

/// How the backward loop of a scan gets the values that its linear equations need.
struct Residuals {
  /// Tensors of the body, which the forward loop stacks.
  Tensors saved;
  /// What the backward loop computes from those, from its slices and from the constants.
  std::vector<trace::Equation> recomputed;
};

/// Parts the body of a scan into what is linear and what is known, and chooses what to save of the second.
class PartialEvaluation {
 public:
  /// `linear` is for the body's inputs, and has all the carries that a linear input reaches.
  PartialEvaluation(const ScanLoop& loop, const trace::Mask& linear);

  const std::vector<trace::Equation>& known() const { return known_; }
  const std::vector<trace::Equation>& linear() const { return linear_; }

  /// Whether a second derivative is the same if this known tensor is saved as if it is computed again.
  bool can_save(const Tensor& x) const { return savable_.contains(id_of(x)); }
  /// What stands for `x` after it has been saved. If it had no derivative, the loop must not give it one.
  Tensor restored(const Tensor& x, const Tensor& saved) const;

  enum class Goal : std::uint8_t { least_time, least_memory };
  /// For these of the linear equations. `given` are saved in any case, and come first.
  Residuals residuals(const std::vector<trace::Equation>& readers, Goal goal,
                      const Tensors& given = {}) const;

 private:
  void find_savable();
  /// The known tensors that are better saved than computed again, if they are needed at all.
  trace::Ids worth_saving(const Tensors& needed, Goal goal, const Tensors& given) const;
  /// What the forward loop computes whatever it saves: the carries that `needed` depend on.
  trace::Ids computed_forwards(const Tensors& needed) const;

  const ScanLoop& loop_;
  std::vector<trace::Equation> known_;
  std::vector<trace::Equation> linear_;
  Tensors known_carries_;
  trace::Ids savable_;
  /// No derivative reaches them from any input of the body.
  trace::Ids inactive_;
};

}  // namespace jacana::ops
