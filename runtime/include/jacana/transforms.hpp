#pragma once

#include <optional>

#include "jacana/function.hpp"

/// Transforms that trace: `f` sees tensors that stand for many values, and so cannot be read.
namespace jacana {

/// Traces and compiles `f` once for each signature, then replays it. Weak scalars are passed at launch and
/// stay weak. Tensors that `f` closes over are constants; Variables stay live.
Function jit(Function f);

/// The parts of `jit`, for a language binding that has a cache of its own.
class TracedFunction {
 public:
  /// All that a trace depends on: shapes, dtypes, weakness and the ambient settings. Appended to `signature`.
  static void append_signature(const Tensors& arguments, std::vector<std::int64_t>& signature);

  /// Calls `f` once, on tensors that stand for any arguments with this signature.
  TracedFunction(const Function& f, const Tensors& arguments);

  /// False if `f` closed over a traced tensor of an enclosing transform: such a trace serves only this call.
  bool reusable() const;
  /// Whether each `.grad`, `.jac` and other state that `f` read is present, and shaped, as it was then.
  bool applies() const;
  /// The trace must apply, and the arguments must have the signature that was traced.
  /// Threads may call at the same time.
  Tensors operator()(const Tensors& arguments) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

struct VmapOptions {
  /// The mapped axis of each argument, or none to pass it whole. A single entry serves all.
  std::vector<std::optional<int>> in_axes = {0};
  /// Where the mapped axis goes in each result. A single entry serves all.
  std::vector<int> out_axes = {0};
};
Function vmap(Function f, VmapOptions options = {});

struct ScanResult {
  Tensors carry;
  Tensors ys;
};
using ScanStep = std::function<ScanResult(const Tensors& carry, const Tensors& xs)>;

struct ScanOptions {
  std::optional<std::int64_t> length;  ///< Needed if there are no `xs`.
  bool reverse = false;
};
/// A rolled loop over the first axis of `xs`, which stacks the `ys` of its steps.
/// The carry keeps its shapes and dtypes; a weak scalar in `init` takes the dtype that the step gives it.
ScanResult scan(const ScanStep& step, const Tensors& init, const Tensors& xs,
                const ScanOptions& options = {});

/// Runs one of two functions on the operands. Both are traced, and their results must have the same types.
Results cond(const Tensor& predicate, const Function& if_true, const Function& if_false,
             const Tensors& operands = {});

/// Replaces the state by `body(state)` for as long as `condition(state)` holds.
/// Reverse mode keeps a fixed number of states, and computes the others again.
Results while_loop(const Function& condition, const Function& body, const Tensors& init);

/// `f`, computed again in the backward pass so that none of its intermediates is kept.
Function checkpoint(Function f);

}  // namespace jacana
