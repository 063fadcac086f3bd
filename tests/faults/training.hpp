#pragma once

#include <filesystem>

#include "jacana/files.hpp"
#include "jacana/jd.hpp"
#include "jacana/optim.hpp"

namespace jacana::testing {

enum class Method : std::uint8_t { gradient, mixed_precision, jacobian_descent, checkpoint };

/// A layer with dropout, and all else that a training run keeps. Two made alike hold the same bits.
class Training {
 public:
  /// Each of them must change all that it should, or throw and change nothing.
  using Calls = std::vector<std::function<void()>>;
  /// The bytes of everything, by name.
  using State = std::map<std::string, std::string>;

  /// Under `jit` the whole step is one call.
  Training(Method method, bool under_jit);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;
  ~Training();

  const Calls& step() const { return step_; }
  State state() const;
  /// Goes back to the state that it was made with.
  void reset();

 private:
  Calls calls_for(Method method);
  void record(std::optional<DType> precision, const std::function<Tensor(const Tensor&)>& loss_of_errors);
  Checkpoint parts() const;

  Tensor inputs_;
  Variable weight_;
  Variable bias_;
  Variable key_;
  optim::Adam optimizer_;
  optim::LossScale scale_;
  jd::GradVac aggregator_;
  std::function<void()> restore_;
  /// Empty unless the step saves.
  std::filesystem::path folder_;

  std::unique_ptr<Tape> tape_;
  Tensor loss_;
  Derivatives gradients_;
  Calls step_;
};

}  // namespace jacana::testing
