#pragma once

#include "runtime/core/context.hpp"
#include "runtime/core/regularity.hpp"
#include "runtime/core/tensor_data.hpp"

namespace jacana::trace {

class Primitive;
struct Program;

/// A flag for each of a list of tensors.
using Mask = std::vector<bool>;

/// One application of a primitive.
struct Equation {
  std::shared_ptr<const Primitive> primitive;
  Tensors inputs;
  Tensors outputs;
  Context context;
};

/// A tensor under `vmap`. If it is batched, the batch is its first axis.
struct Batched {
  Tensor value;
  bool batched = true;
};
using Batch = std::vector<Batched>;

/// Consecutive positions on one axis.
struct Run {
  int axis = 0;
  std::int64_t start = 0;
};

/// An operation and all its rules. Everything else is composed of these.
///
/// A tangent or cotangent has the shape and dtype of its primal; an undefined one is zero. There is no rule
/// for reverse mode: it is the transpose of what `jvp` does to the tangents.
class Primitive {
 public:
  virtual ~Primitive() = default;

  virtual std::string_view name() const = 0;

  /// Nodes for the results, which have these types. They may depend on no data but `x`.
  virtual ir::Values lower(const ir::Values& x, const Types& results) const = 0;

  /// The tangents of the outputs; some input has one. The default suits an operation that is linear in all
  /// its inputs that have derivatives.
  virtual Tensors jvp(const Equation& at, const Tensors& dx) const;

  /// The cotangents of the inputs marked `linear`; some output has one. Of those inputs, and of the outputs,
  /// only the types may be used. The default throws.
  virtual Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const;

  /// The outputs for a batch of this size; some input is batched. `at` has the types of one member.
  virtual Batch batch(const Equation& at, const Batch& x, std::int64_t size) const = 0;

  /// False if no derivative passes through this input.
  virtual bool differentiates(std::size_t /*input*/) const { return true; }
  virtual Regularity regularity() const { return {}; }
  /// If its regularity says so: for each result, a mark of the elements that are at a pole.
  virtual Tensors poles(const Equation& at) const { return Tensors(at.outputs.size()); }
  /// The same operation for when these inputs are tangents, whose zeros beat an infinity or a NaN in the
  /// others. Null if it is no different.
  virtual std::shared_ptr<const Primitive> on_tangents(const Mask& /*tangents*/) const { return nullptr; }
  /// False if `batch` has to loop.
  virtual bool batchable() const { return true; }
  /// For what a `jvp` leaves in a linear map: whether it can be run, and whether it can be transposed.
  virtual bool runs_forward() const { return true; }
  virtual bool runs_backward() const { return true; }
  /// If it only reads a run of its input, which.
  virtual std::optional<Run> run_read() const { return std::nullopt; }
  /// If it only gathers from its first input at the positions in its second, along which axis.
  virtual std::optional<int> gathered_axis() const { return std::nullopt; }
  /// If it moves its input, where to. Otherwise the results are on the inputs' device.
  virtual std::optional<Device> destination() const { return std::nullopt; }
  /// True for a cast between dtypes.
  virtual bool is_cast() const { return false; }
  virtual std::vector<const Program*> bodies() const { return {}; }
  /// True if some values make it raise, or never end. It and whatever holds it then need `guarded`.
  virtual bool may_fail() const { return false; }
  /// Its results for `x` if the bool scalar `wanted` holds. Otherwise any results, and no failure.
  virtual Tensors guarded(const Tensors& /*x*/, const Tensor& /*wanted*/) const { return {}; }
  /// Runs its bodies operation by operation, for the NaN finder. Gives some results of theirs.
  virtual Tensors unrolled(const Tensors& /*x*/) const { return {}; }
};

/// Applies a primitive: extends the deferred graph or the innermost trace, and tells the tapes.
Tensors emit(std::shared_ptr<const Primitive> primitive, Tensors inputs, Types results, bool weak = false);

template <std::derived_from<Primitive> Kind>
Tensor emit(Kind primitive, Tensors inputs, TensorType result, bool weak = false) {
  Types results;
  results.push_back(std::move(result));
  return std::move(emit(std::make_shared<const Kind>(std::move(primitive)), std::move(inputs),
                        std::move(results), weak)[0]);
}

/// `x`, or zeros of this type if it is undefined.
Tensor or_zeros(const Tensor& x, const TensorType& type);

}  // namespace jacana::trace
