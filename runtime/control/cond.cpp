#include <fmt/core.h>

#include <unordered_set>

#include "jacana/elementwise.hpp"
#include "jacana/transforms.hpp"
#include "runtime/control/body.hpp"
#include "runtime/control/guards.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana {
namespace {

using namespace autodiff;
using namespace ops;
using namespace trace;

/// Its first input is the predicate; the bodies take the others.
class Cond : public Composite {
 public:
  Cond(Program if_true, Program if_false)
      : Composite(has_poles(if_true) || has_poles(if_false)),
        if_true_(std::move(if_true)),
        if_false_(std::move(if_false)) {}

  std::string_view name() const override { return "cond"; }
  std::vector<const Program*> bodies() const override { return {&if_true_, &if_false_}; }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return ir::results_of({ir::Branch{graph_of(if_true_), graph_of(if_false_)}, results}, x);
  }

  Tensors unrolled(const Tensors& x) const override {
    return replay(x[0].item<bool>() ? if_true_ : if_false_, tail(x, 1));
  }

  Tensors guarded(const Tensors& x, const Tensor& wanted) const override {
    const auto run = [&](const Program& body, const Tensors& values) {
      return replay_guarded(body, values, wanted);
    };
    return on_each_branch(x[0], run, tail(x, 1));
  }

  /// The marks have a `cond` of their own, so that the one of the tangents stays linear.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Mask& wanted) const override {
    const FactList known = tail(facts, 1);
    LoopSurvey marked = survey_loop(if_true_, known, wanted, 0);
    const LoopSurvey other = survey_loop(if_false_, known, wanted, 0);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      marked.marked[i] = marked.marked[i] || other.marked[i];
      marked.jumps[i] = marked.jumps[i] || other.jumps[i];
    }
    const auto marks = [&](const Program& body, const Tensors& operands) {
      return replay_with_tangents(body, operands, {}, known, marked.marked).marks;
    };
    const bool has_marks = std::ranges::count(marked.marked, true) > 0;
    Pushed pushed{
        {},
        facts_after(marked, has_marks ? on_each_branch(at.inputs[0], marks, tail(at.inputs, 1)) : Tensors{})};
    if (dx.empty()) return pushed;

    const Mask given = defined_mask(tail(dx, 1));
    const Mask active = only_inexact(reached(given), at.outputs);
    const auto tangents = [&](const Program& body, const Tensors& operands) {
      const std::size_t count = body.inputs.size();
      const Replayed results =
          replay_with_tangents(body, head(operands, count), spread(tail(operands, count), given), known);
      return picked(or_zeros(results.tangents, types_of(at.outputs)), active);
    };
    pushed.tangents = spread(
        on_each_branch(at.inputs[0], tangents, joined(tail(at.inputs, 1), picked(dx, defined_mask(dx)))),
        active);
    return pushed;
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    const Mask is_linear = tail(linear, 1);
    const Tensors known = picked(tail(at.inputs, 1), is_linear, false);
    const auto cotangents = [&](const Program& body, const Tensors& operands) {
      const Tensors dx =
          autodiff::transpose(body, is_linear, spread(head(operands, known.size()), is_linear, false),
                              spread(tail(operands, known.size()), defined_mask(dy)));
      return picked(or_zeros(dx, types_of(body.inputs)), is_linear);
    };
    return spread(on_each_branch(at.inputs[0], cotangents, joined(known, picked(dy, defined_mask(dy)))),
                  linear);
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    const Batch operands = tail(x, 1);
    if (x[0].batched) {
      const Within within(name());
      Tensors results = replay_for_members(if_true_, operands, x[0].value);
      const Tensors others = replay_for_members(if_false_, operands, ~x[0].value);
      for (std::size_t i = 0; i < results.size(); ++i)
        results[i] = chosen_by_member(x[0].value, results[i], others[i]);
      return all_batched(results);
    }
    const Mask batched = reached(batched_mask(operands));
    const auto run = [&](const Program& body, const Tensors& values) {
      return batched_as(replay_batched(body, batch_of(values, batched_mask(operands)), size), batched, size);
    };
    return batch_of(on_each_branch(x[0].value, run, values_of(operands)), batched);
  }

 private:
  Mask reached(const Mask& inputs) const {
    Mask outputs = dependence(if_true_, inputs);
    const Mask others = dependence(if_false_, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = outputs[i] || others[i];
    return outputs;
  }

  /// Another `cond`, whose branches are `rule` on the bodies of this one.
  Tensors on_each_branch(const Tensor& predicate,
                         const std::function<Tensors(const Program&, const Tensors&)>& rule,
                         const Tensors& operands) const {
    return cond(
        predicate, [&](const Tensors& values) { return rule(if_true_, values); },
        [&](const Tensors& values) { return rule(if_false_, values); }, operands);
  }

  Program if_true_;
  Program if_false_;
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
  std::unordered_set<TensorId> reads_;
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
  for (std::size_t i = 0; i < first.outputs.size(); ++i) {
    const Tensors both = {first.outputs[i], second.outputs[i]};
    const bool one_is_strong = !both[0].is_weak() || !both[1].is_weak();
    types.push_back(one_is_strong ? type_of(both[both[0].is_weak() ? 1 : 0])
                                  : TensorType{result_type(both), {}});
  }
  first = with_result_types(first, types, operands);
  second = with_result_types(second, types, operands);
  const Tensors inputs = joined(Tensors{predicate}, operands, close_over("cond", {&first, &second}));
  return head(emit(std::make_shared<Cond>(std::move(first), std::move(second)), inputs, types), wanted);
}

}  // namespace jacana
