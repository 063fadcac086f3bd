#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "runtime/core/lists.hpp"
#include "runtime/core/recorder.hpp"

namespace jacana::trace {

/// A recorded function. A tensor that is neither an input nor computed in it is captured, and used as it is.
/// An output may be undefined.
struct Program {
  Tensors inputs;
  std::vector<Equation> equations;
  Tensors outputs;
};

/// A second base for a primitive that runs programs of its own.
class ControlFlow {
 public:
  virtual ~ControlFlow() = default;

  virtual std::span<const Program> bodies() const = 0;
  /// Its results for `x` if the bool scalar `wanted` holds. Otherwise any results, and no failure.
  virtual Tensors guarded(const Tensors& x, const Tensor& wanted) const = 0;
  /// Runs its bodies operation by operation, for the NaN finder. Gives some results of theirs.
  virtual Tensors unrolled(const Tensors& x) const = 0;
};

/// Records all that depends on its inputs, from its construction to `finish`.
class Trace : public Recorder {
 public:
  /// `repeats` is how many times over each tensor will exist when the program runs.
  explicit Trace(std::string_view transform, std::int64_t repeats = 1);
  ~Trace() override { stop(); }

  std::string_view transform() const { return transform_; }
  TraceId trace_id() const override { return id_; }
  void observe(const Equation& equation, TraceId owner) override;

  Tensor add_input(TensorType type, bool weak = false);
  Tensors add_inputs(const Types& types);
  /// The program, without what the outputs do not need.
  Program finish(Tensors outputs);

  /// The equation, in one of this thread's traces, that gave `x`. Null if there is none.
  static const Equation* producer_of(const Tensor& x);

  /// The product of the `repeats` of this thread's traces.
  static double ambient_repeats();

 protected:
  void keep(const Equation& equation) { program_.equations.push_back(equation); }

 private:
  std::string_view transform_;
  std::int64_t repeats_;
  TraceId id_;
  Program program_;
};

/// What the tensors of a program stand for in one run of it.
class Environment {
 public:
  void set(const Tensors& recorded, const Tensors& actual);
  /// A captured tensor stands for itself.
  Tensor operator()(const Tensor& recorded) const;
  Tensors operator()(const Tensors& recorded) const;
  Equation operator()(const Equation& recorded) const {
    return {recorded.primitive, (*this)(recorded.inputs), (*this)(recorded.outputs)};
  }
  /// Applies the equation's primitive to what its inputs stand for.
  void run(const Equation& equation);

 private:
  std::unordered_map<TensorId, Tensor> actual_;
};

Tensors replay(const Program& program, const Tensors& inputs);

/// Drops the equations that the outputs do not need.
void prune(Program& program);

/// In the order of their first use.
Tensors captures_of(const Program& program);
/// Makes those its last inputs, and returns them.
Tensors lift_captures(Program& program);

/// Which outputs may depend on the marked inputs.
Mask dependence(const Program& program, const Mask& inputs);

/// The first equation that passes the test, in the program or in the bodies within it.
const Equation* find_equation(const Program& program, const std::function<bool(const Equation&)>& test);

/// The nodes for the outputs of a program that captures nothing.
ir::Values lower(const Program& program, const ir::Values& inputs);
/// A parameter node of the type of each.
ir::Values parameters_like(const Tensors& tensors);

using Ids = std::unordered_set<TensorId>;
/// Passes over undefined tensors.
void insert(Ids& ids, const Tensors& tensors);
bool holds_any(const Ids& ids, const Tensors& tensors);

Mask defined_mask(const Tensors& tensors);

}  // namespace jacana::trace
