// `cond` and `checkpoint`, which both call one body once.
#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/transforms.hpp"
#include "runtime/control/body.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana {
namespace {

using namespace autodiff;
using namespace ops;
using namespace trace;

Mask united(Mask a, const Mask& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] || b[i];
  return a;
}

/// Each rule is another primitive of the same kind, whose bodies replay those of this one. The inputs are
/// what chooses the body, if anything; the arguments; and what that other primitive closes over.
class SingleCall : public ControlPrimitive {
 public:
  Tensors guarded(const Tensors& x, const Tensor& wanted) const final {
    return again(x, {}, [&](const Program& body, const Tensors& inputs, const Tensors& /*further*/) {
      return replay_guarded(body, inputs, wanted);
    });
  }

  /// The marks have a call of their own, so that the one of the tangents stays linear.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Wanted& wanted) const override {
    const FactList known = tail(facts, selectors_);
    LoopAnalysis merged{known, Mask(at.outputs.size()), Mask(at.outputs.size())};
    for (const Program& body : bodies()) {
      const LoopAnalysis own = analyze_loop(body, known, wanted, 0);
      merged.marked = united(merged.marked, own.marked);
      merged.jumps = united(merged.jumps, own.jumps);
      VariantList given;
      std::ranges::set_union(merged.given, own.given, std::back_inserter(given));
      merged.given = std::move(given);
    }
    const auto marks = [&](const Program& body, const Tensors& inputs, const Tensors& /*further*/) {
      return replay_with_tangents(body, inputs, {}, known, {merged.marked}).marks;
    };
    const bool has_marks = std::ranges::count(merged.marked, true) > 0;
    Pushed pushed{{}, facts_after(merged, has_marks ? again(at.inputs, {}, marks) : Tensors{})};
    if (dx.empty()) return pushed;

    const Mask active = only_inexact(reached(defined_mask(dx)), at.outputs);
    const auto tangents = [&](const Program& body, const Tensors& inputs, const Tensors& d) {
      const Replayed dy =
          replay_with_tangents(body, inputs, joined(d, closed_over(dx)), known, {.variants = merged.given});
      return joined(dy.variants, picked(or_zeros(dy.tangents, types_of(at.outputs)), active));
    };
    const Tensors results = again(at.inputs, arguments_in(dx), tangents);
    pushed.facts = with_variants(std::move(pushed.facts), 0, merged.given, results);
    pushed.tangents = spread(tail(results, merged.given.size()), active);
    return pushed;
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const final {
    const Mask is_linear = tail(linear, selectors_);
    const auto cotangents = [&](const Program& body, const Tensors& inputs, const Tensors& d) {
      const Tensors dx = autodiff::transpose(body, is_linear, inputs, d);
      return picked(or_zeros(dx, types_of(body.inputs)), is_linear);
    };
    return spread(again(spread(picked(at.inputs, linear, false), linear, false), dy, cotangents), linear);
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    const Mask given = tail(batched_mask(x), selectors_);
    const Mask batched = reached(batched_mask(x));
    const auto run = [&](const Program& body, const Tensors& inputs, const Tensors& /*further*/) {
      return batched_as(replay_batched(body, batch_of(inputs, given), size), batched, size);
    };
    return batch_of(again(values_of(x), {}, run), batched);
  }

 protected:
  template <class... Programs>
  SingleCall(std::string_view name, std::size_t selectors, std::size_t arguments, Programs&&... bodies)
      : ControlPrimitive(name, (has_poles(bodies) || ...), std::forward<Programs>(bodies)...),
        selectors_(selectors),
        arguments_(arguments) {}

  /// Applies the same kind of primitive to `arguments`, with `f(body)` in place of each body.
  virtual Tensors call(const Tensors& selectors, const std::function<Function(const Program&)>& f,
                       const Tensors& arguments) const = 0;

  std::size_t selectors_;
  std::size_t arguments_;

 private:
  using Rule = std::function<Tensors(const Program& body, const Tensors& inputs, const Tensors& further)>;

  Tensors arguments_in(const Tensors& x) const { return part(x, selectors_, selectors_ + arguments_); }
  Tensors closed_over(const Tensors& x) const { return tail(x, selectors_ + arguments_); }

  /// A call of `rule` on the inputs `x` and some further arguments. Any of them may be undefined.
  Tensors again(const Tensors& x, const Tensors& further, const Rule& rule) const {
    const Tensors all = joined(arguments_in(x), further);
    const Mask given = defined_mask(all);
    const auto replayed = [&](const Program& body) -> Function {
      return [&](const Tensors& arguments) {
        const Tensors both = spread(arguments, given);
        return rule(body, joined(head(both, arguments_), closed_over(x)), tail(both, arguments_));
      };
    };
    return call(head(x, selectors_), replayed, picked(all, given));
  }

  Mask reached(const Mask& inputs) const {
    Mask outputs(bodies()[0].outputs.size());
    for (const Program& body : bodies())
      outputs = united(outputs, dependence(body, tail(inputs, selectors_)));
    return outputs;
  }
};

/// Its first input is the predicate; the bodies take the others.
class Cond : public SingleCall {
 public:
  Cond(Program if_true, Program if_false)
      : SingleCall("cond", 1, if_true.inputs.size(), std::move(if_true), std::move(if_false)) {
    properties_.role = Role::branch;
  }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return ir::results_of({ir::Branch{graph_of(bodies()[0]), graph_of(bodies()[1])}, results}, x);
  }

  Tensors unrolled(const Tensors& x) const override {
    return replay(bodies()[x[0].item<bool>() ? 0 : 1], tail(x, 1));
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t size) const override {
    if (!x[0].batched) return SingleCall::batch(at, x, size);
    const Within within(properties_.name);
    Tensors results = replay_for_members(bodies()[0], tail(x, 1), x[0].value);
    const Tensors others = replay_for_members(bodies()[1], tail(x, 1), ~x[0].value);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = chosen_by_member(x[0].value, results[i], others[i]);
    return all_batched(results);
  }

 private:
  Tensors call(const Tensors& selectors, const std::function<Function(const Program&)>& f,
               const Tensors& arguments) const override {
    return cond(selectors[0], f(bodies()[0]), f(bodies()[1]), arguments);
  }
};

constexpr std::string_view checkpoint_name = "checkpoint";

/// Its derivatives replay the body, and so keep only the inputs.
class Checkpoint : public SingleCall {
 public:
  Checkpoint(Program body, std::size_t arguments)
      : SingleCall(checkpoint_name, 0, arguments, std::move(body)) {}

  /// Inlined, the body would be merged with its replay, and its intermediates kept after all.
  ir::Values lower(const ir::Values& x, const Types& results) const override {
    ir::Values operands = x;
    for (std::size_t i = 0; i < arguments_; ++i) operands[i] = ir::reshape(x[i], prepended(1, x[i]->shape()));
    Types stacked = results;
    for (TensorType& type : stacked) type.shape = prepended(1, type.shape);
    const ir::Loop once{graph_of(bodies()[0]), 0, static_cast<int>(arguments_), 1, false};
    ir::Values y = ir::results_of({once, stacked}, operands);
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = ir::reshape(y[i], results[i].shape);
    return y;
  }

  Tensors unrolled(const Tensors& x) const override { return replay(bodies()[0], x); }

  /// As in a scan, the marks are all that is known of the elements of the arguments.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Wanted& wanted) const override {
    Mask marked;
    for (const Facts& argument : head(facts, arguments_)) marked.push_back(argument.may_be_singular);
    return SingleCall::push(at, dx, with_marks(facts, marked, marks_of(at.inputs, facts, marked)), wanted);
  }

 private:
  Tensors call(const Tensors& /*selectors*/, const std::function<Function(const Program&)>& f,
               const Tensors& arguments) const override {
    return checkpoint(f(bodies()[0]))(arguments);
  }
};

/// Also takes in what a branch computes from tensors that it closes over, which would otherwise run whether
/// the branch is taken or not.
class BranchTrace : public Trace {
 public:
  BranchTrace() : Trace("cond") {}

  bool is_conditional() const override { return true; }
  void observe(const Equation& equation, TraceId /*owner*/) override { keep(equation); }
  void observe_read(const std::shared_ptr<detail::VariableState>& /*variable*/, const Tensor& read) override {
    if (read.defined()) reads_.insert(id_of(read));
  }

  Program finish_branch(Tensors outputs) {
    Program program = finish(std::move(outputs));
    // The tapes outside know a Variable by its reads, so those must be operands.
    std::erase_if(program.equations,
                  [&](const Equation& equation) { return reads_.contains(id_of(equation.outputs[0])); });
    return program;
  }

 private:
  Ids reads_;
};

Program trace_branch(const Function& branch, const Tensors& operands) {
  BranchTrace trace;
  return trace.finish_branch(branch(inputs_like(trace, operands)));
}

/// The branch with these result types, which its weak scalars take on.
Program with_result_types(const Program& branch, const Types& types, const Tensors& operands) {
  if (types_of(branch.outputs) == types) return branch;
  const auto converted = [&](const Tensors& inputs) {
    Tensors results = replay(branch, inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = conforming("cond", fmt::format("result {} of one branch", i), results[i], types[i]);
    }
    return results;
  };
  return trace_branch(converted, operands);
}

}  // namespace

Results cond(const Tensor& predicate, const Function& if_true, const Function& if_false,
             const Tensors& operands) {
  checked_predicate("cond", {predicate});
  Program first = trace_branch(if_true, operands);
  Program second = trace_branch(if_false, operands);
  if (first.outputs.size() != second.outputs.size()) {
    throw TypeError(
        fmt::format("cond: the branches return {} and {} tensors. Give their results one structure.",
                    first.outputs.size(), second.outputs.size()));
  }
  const std::size_t wanted = first.outputs.size();
  if (wanted == 0 && !has_effect(first) && !has_effect(second)) return Tensors{};
  // An equation needs a result.
  if (wanted == 0) first.outputs = second.outputs = {literal(0, bool_)};
  Types types;
  Mask weak;
  for (std::size_t i = 0; i < first.outputs.size(); ++i) {
    const Tensors both = {first.outputs[i], second.outputs[i]};
    const bool one_is_strong = !both[0].is_weak() || !both[1].is_weak();
    types.push_back(one_is_strong ? type_of(both[both[0].is_weak() ? 1 : 0])
                                  : TensorType{result_type(both), both[both[0].ndim() == 0 ? 1 : 0].shape()});
    weak.push_back(!one_is_strong);
  }
  first = with_result_types(first, types, operands);
  second = with_result_types(second, types, operands);
  const Tensors inputs = joined(Tensors{predicate}, operands, close_over("cond", {&first, &second}));
  Tensors results =
      head(emit(std::make_shared<Cond>(std::move(first), std::move(second)), inputs, types), wanted);
  for (std::size_t i = 0; i < wanted; ++i) results[i] = weak_if(weak[i], results[i]);
  return results;
}

Function checkpoint(Function f) {
  return [f = std::move(f)](const Tensors& arguments) {
    Trace trace(checkpoint_name);
    Tensors inputs;
    for (const Tensor& x : arguments) {
      const Tensor input =
          trace.add_input({x.dtype(), x.shape(), is_gpu(device_of(x)) ? device_of(x) : Device::any});
      inputs.push_back(x.is_weak() ? x : input);
    }
    Program body = trace.finish(f(inputs));
    const std::size_t wanted = body.outputs.size();
    if (wanted == 0 && !has_effect(body)) return Tensors{};
    // An equation needs a result.
    if (wanted == 0) body.outputs.push_back(literal(0, bool_));
    const Types results = types_of(body.outputs);
    for (const TensorType& type : joined(types_of(arguments), results))
      check_type(checkpoint_name, {type.dtype, prepended(1, type.shape)});
    const Tensors operands = joined(arguments, close_over(checkpoint_name, {&body}));
    const Tensors traced = body.outputs;
    return as_weak_as(
        traced, head(emit(std::make_shared<Checkpoint>(std::move(body), arguments.size()), operands, results),
                     wanted));
  };
}

}  // namespace jacana
