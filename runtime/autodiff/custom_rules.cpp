// Functions whose derivatives are the user's. Each runs as usual; then a primitive that changes no value
// cuts its results off from how they were computed, and ties them to the arguments by the rule.
#include <fmt/core.h>

#include "jacana/derivatives.hpp"
#include "runtime/ops/control/host_call.hpp"
#include "runtime/tensor/checks.hpp"
#include "runtime/trace/batching.hpp"

namespace jacana {
namespace {

using namespace trace;

/// From what was saved, and a tangent for each argument or a cotangent for each result, to the other.
using LinearRule = std::function<Tensors(const Tensors& saved, const Tensors& given)>;

/// What `custom_vjp` leaves in a linear map. Inputs: the tangents of the arguments, then what was saved.
class Pullback : public Primitive {
 public:
  Pullback(LinearRule backward, std::size_t arguments)
      : backward_(std::move(backward)), arguments_(arguments) {}

  std::string_view name() const override { return "custom_vjp"; }
  bool runs_forward() const override { return false; }

  ir::Values lower(const ir::Values& /*x*/, const Types& /*results*/) const override { refuse(); }
  Tensors jvp(const Equation& /*at*/, const Tensors& /*dx*/) const override { refuse(); }
  Batch batch(const Equation& /*at*/, const Batch& /*x*/, std::int64_t /*size*/) const override { refuse(); }

  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    const Tensors saved = tail(at.inputs, arguments_);
    return joined(backward_(saved, or_zeros(dy, types_of(at.outputs))), Tensors(saved.size()));
  }

 private:
  [[noreturn]] static void refuse() {
    throw TypeError(
        "custom_vjp: it has no forward mode. Use reverse mode, or give the function a custom_jvp.");
  }

  LinearRule backward_;
  std::size_t arguments_;
};

/// Inputs: the arguments, what was saved, and the results, which it passes on.
class CustomRule : public Primitive {
 public:
  CustomRule(Mode mode, LinearRule rule, std::size_t arguments, std::size_t saved)
      : mode_(mode), rule_(std::move(rule)), arguments_(arguments), first_result_(arguments + saved) {}

  std::string_view name() const override { return mode_ == Mode::forward ? "custom_jvp" : "custom_vjp"; }
  bool differentiates(std::size_t input) const override { return input < arguments_; }

  ir::Values lower(const ir::Values& x, const Types& /*results*/) const override {
    return tail(x, first_result_);
  }

  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Tensors tangents = or_zeros(head(dx, arguments_), types_of(at.inputs));
    const Tensors saved = part(at.inputs, arguments_, first_result_);
    Tensors dy = mode_ == Mode::forward ? rule_(saved, tangents)
                                        : emit(std::make_shared<Pullback>(rule_, arguments_),
                                               joined(tangents, saved), types_of(at.outputs));
    for (std::size_t i = 0; i < dy.size(); ++i) {
      if (!is_inexact(at.outputs[i].dtype())) dy[i] = {};
    }
    return dy;
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    const Batch saved = part(x, arguments_, first_result_);
    const auto rule = [rule = rule_, mask = batched_mask(saved), size](const Tensors& kept,
                                                                       const Tensors& given) {
      const auto member = [&](const Tensors& both) {
        return rule(head(both, mask.size()), tail(both, mask.size()));
      };
      return map_batch(member, joined(batch_of(kept, mask), all_batched(given)), size);
    };
    const Tensors results = with_batch_axis(tail(x, first_result_), size);
    return all_batched(emit(std::make_shared<CustomRule>(mode_, rule, arguments_, saved.size()),
                            joined(with_batch_axis(head(x, arguments_), size), values_of(saved), results),
                            types_of(results)));
  }

 private:
  Mode mode_;
  LinearRule rule_;
  std::size_t arguments_;
  std::size_t first_result_;
};

Tensors tied(Mode mode, LinearRule rule, const Tensors& arguments, const Tensors& saved,
             const Tensors& results) {
  if (results.empty()) return results;
  return emit(std::make_shared<CustomRule>(mode, std::move(rule), arguments.size(), saved.size()),
              joined(arguments, saved, results), types_of(results));
}

/// What a rule returned, with zeros for what it left out and for what has no derivative.
Tensors checked(std::string_view operation, std::string_view role, Tensors found, const Types& types) {
  if (found.size() != types.size()) {
    throw TypeError(fmt::format("{}: the rule returned {} tensors, but must return {}: {} for each.",
                                operation, found.size(), types.size(), role));
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const bool counts = found[i].defined() && is_inexact(types[i].dtype);
    found[i] = counts ? conforming(operation, role, found[i], types[i]) : or_zeros({}, types[i]);
  }
  return found;
}

}  // namespace

Function custom_jvp(Function f, CustomJvpRule rule) {
  return [f = std::move(f), rule = std::move(rule)](const Tensors& arguments) {
    const Tensors results = f(arguments);
    const auto tangents = [rule, types = types_of(results)](const Tensors& primals, const Tensors& given) {
      return checked("custom_jvp", "a result's tangent", rule(primals, given).tangents, types);
    };
    return tied(Mode::forward, tangents, arguments, arguments, results);
  };
}

Function custom_vjp(CustomForward forward, CustomBackward backward, CustomVjpOptions options) {
  return [forward = std::move(forward), backward = std::move(backward), options](const Tensors& arguments) {
    const ForwardResult result = forward(arguments);
    const auto gradients = [backward, options, types = types_of(arguments)](const Tensors& saved,
                                                                            const Tensors& dy) {
      const auto run = [backward, types, count = saved.size()](const Tensors& both) {
        return checked("custom_vjp", "an argument's gradient", backward(head(both, count), tail(both, count)),
                       types);
      };
      if (options.batchable) return run(joined(saved, dy));
      return ops::call_on_host("the backward rule of a custom_vjp", run, joined(saved, dy), types);
    };
    return tied(Mode::reverse, gradients, arguments, result.saved, result.values);
  };
}

}  // namespace jacana
