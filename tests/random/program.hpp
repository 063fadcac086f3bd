#pragma once

#include "tests/random/draw.hpp"

namespace jacana::testing {

/// A chain of operations, as plain data that a shrinker can edit and a test can spell out.
struct RandomProgram {
  struct Type {
    DType dtype;
    Shape shape;
  };

  struct Step {
    std::string name;
    int back = 0;  ///< Its operand: 0 is the latest result or input, 1 the one before.
    std::vector<int> choices;
  };

  Kind kind = Kind::exact;
  unsigned seed = 0;  ///< Of the inputs' values, and of the settings that a check picks.
  std::vector<Type> input_types;
  std::vector<Step> steps;
  std::vector<int> outputs = {0};  ///< Counted as `back` is.
  int depth = 0;                   ///< How many programs it lies in.

  /// Each `variant` has other values.
  Tensors inputs(unsigned variant = 0) const;
  Tensors operator()(const Tensors& inputs) const;
  /// Each result is evaluated before the next step sees it, so that the compiler never has two steps at once.
  Tensors run_step_by_step(const Tensors& inputs) const;
  /// The types of the inputs and of each step's result. Throws if a step does not suit its operand.
  std::vector<Type> types() const;
  unsigned traits() const;
  /// C++ for this program, with each result's type in a comment.
  std::string source() const;
};

std::vector<std::string_view> step_names();

/// It has no step with one of the `excluded` traits.
RandomProgram random_program(unsigned seed, Kind kind, unsigned excluded = 0);
void add_random_steps(RandomProgram& program, int count, unsigned excluded);

/// JACANA_TEST_SEEDS="first count" searches further than the quick default.
std::vector<unsigned> seeds(unsigned count);

}  // namespace jacana::testing
