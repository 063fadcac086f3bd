#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "jacana/transforms.hpp"
#include "runtime/control/body.hpp"
#include "runtime/control/while_transpose.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana {
namespace {

using namespace autodiff;
using namespace ops;
using namespace trace;

Results loop_while_any(const Function& condition, const Function& body, const Tensors& init);

/// Both programs take the state, then the constants. As in `ir::While`, the condition may have an element for
/// each member of a batch.
class While : public ControlPrimitive {
 public:
  While(Program condition, Program body)
      : ControlPrimitive("while_loop", has_poles(body), std::move(condition), std::move(body)) {
    properties_.role = Role::while_loop;
    properties_.may_fail = true;
  }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return ir::results_of({ir::While{graph_of(condition_), graph_of(body_)}, results}, x);
  }

  Tensors unrolled(const Tensors& x) const override {
    Tensors state = head(x, count());
    const Tensors constants = tail(x, count());
    while (any(replay(condition_, joined(state, constants))[0]).item<bool>())
      state = replay(body_, joined(state, constants));
    return state;
  }

  Tensors guarded(const Tensors& x, const Tensor& wanted) const override {
    const Tensors constants = tail(x, count());
    const auto condition = [&](const Tensors& state) {
      return replay_guarded(condition_, joined(state, constants), wanted)[0] & wanted;
    };
    const auto body = [&](const Tensors& state) {
      return replay_guarded(body_, joined(state, constants), wanted);
    };
    return loop_while_any(condition, body, head(x, count()));
  }

  /// The tangents go round a loop of their own, beside the state and its marks. The marks of the results have
  /// another, so that they do not seem to depend on the tangents.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Wanted& wanted) const override {
    const LoopAnalysis loop = analyze_loop(body_, facts, wanted, count());
    const Tensors marks = marks_of(at.inputs, facts, loop.marked);
    Pushed pushed{{}, facts_after(loop, marks_alone(at.inputs, marks, loop))};
    if (dx.empty()) return pushed;
    const Mask carried = head(tangent_fixed_point(body_, defined_mask(dx), count()), count());
    const Types types = types_of(at.outputs);
    const std::size_t first_tangent = marks.size() + loop.given.size();
    const auto step = [&](const Tensors& x, const Tensors& further) {
      const Tensors tangents = joined(spread(tail(further, first_tangent), carried), tail(dx, count()));
      const FactList known = with_variants(with_marks(loop.inputs, loop.marked, further), count(), loop.given,
                                           tail(further, marks.size()));
      const Replayed next = replay_with_tangents(body_, x, tangents, known, {loop.marked, loop.given});
      return joined(next.values, next.marks, next.variants, picked(or_zeros(next.tangents, types), carried));
    };
    const Tensors first = joined(marks, variants_of(at.inputs, dx, facts, loop.given),
                                 picked(or_zeros(head(dx, count()), types), carried));
    const Tensors last = beside_state(at.inputs, first, step);
    pushed.facts = with_variants(std::move(pushed.facts), 0, loop.given, tail(last, marks.size()));
    pushed.tangents = spread(tail(last, first_tangent), carried);
    return pushed;
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    return transpose_while(condition_, body_, at.inputs, linear, dy);
  }

  /// If members stop at different steps, the loop runs until the last does, and the others keep their state.
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    Mask batched = fixed_point(body_, batched_mask(x), count());
    const bool ragged = dependence(condition_, batched)[0];
    const auto step_prints = [](const Equation& step) { return prints(step.properties()); };
    if (ragged && std::ranges::any_of(condition_.equations, step_prints)) {
      throw ValueError(
          "while_loop: the condition prints, but under vmap it also runs for members that have stopped. Call "
          "debug_print in the body.");
    }
    if (ragged) std::fill_n(batched.begin(), count(), true);
    const Tensors operands = batched_as(x, batched, size);
    const auto with_constants = [&](const Tensors& state) {
      return batch_of(joined(state, tail(operands, count())), batched);
    };
    const auto run = [&](const Program& program, const Tensors& state) {
      return replay_batched(program, with_constants(state), size);
    };
    const auto condition = [&](const Tensors& state) { return run(condition_, state)[0].value; };
    const auto body = [&](const Tensors& state) {
      if (!ragged) return batched_as(run(body_, state), batched, size);
      const Tensor running = with_batch_axis(run(condition_, state)[0], size);
      // Under an inner `vmap`, the body already leaves alone each member that has stopped.
      if (running.ndim() > 1) return with_batch_axis(run(body_, state), size);
      Tensors next = replay_for_members(body_, with_constants(state), running);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = chosen_by_member(running, next[i], state[i]);
      return next;
    };
    return batch_of(loop_while_any(condition, body, head(operands, count())), batched);
  }

 private:
  std::size_t count() const { return body_.outputs.size(); }

  /// Runs the loop with further state, and gives the last of that. `step` takes the body's inputs and the
  /// further state, and returns the body's outputs and then the next of it.
  Tensors beside_state(const Tensors& inputs, const Tensors& further,
                       const std::function<Tensors(const Tensors&, const Tensors&)>& step) const {
    const auto operands = [&](const Tensors& all) {
      return joined(head(all, count()), tail(inputs, count()));
    };
    const auto condition = [&](const Tensors& all) {
      const Muted muted;
      return replay(condition_, operands(all));
    };
    const auto body = [&](const Tensors& all) { return step(operands(all), tail(all, count())); };
    return tail<Tensor>(loop_while_any(condition, body, joined(head(inputs, count()), further)), count());
  }

  Tensors marks_alone(const Tensors& inputs, const Tensors& first, const LoopAnalysis& loop) const {
    const auto step = [&](const Tensors& x, const Tensors& marks) {
      const Replayed next =
          replay_with_tangents(body_, x, {}, with_marks(loop.inputs, loop.marked, marks), {loop.marked});
      return joined(next.values, next.marks);
    };
    return first.empty() ? first : beside_state(inputs, first, step);
  }

  const Program& condition_ = bodies()[0];
  const Program& body_ = bodies()[1];
};

Results loop_while_any(const Function& condition, const Function& body, const Tensors& init) {
  if (init.empty())
    throw ValueError("while_loop: the state is empty, so the loop could never end. Give it a tensor.");
  const auto step = [&](const Tensors& state) {
    Tensors next = body(state);
    if (next.size() == init.size()) return next;
    throw TypeError(
        fmt::format("while_loop: the state has {} tensors, but the body returned {}. Keep its structure.",
                    init.size(), next.size()));
  };
  Tensors state = init;
  Program step_program = trace_step("while_loop", step, state, {});
  Trace trace("while_loop");
  const Tensors inputs = inputs_like(trace, state);
  Program test_program = trace.finish({Tensors(condition(inputs))[0]});
  const Tensors operands = joined(state, close_over("while_loop", {&test_program, &step_program}));
  return emit(std::make_shared<While>(std::move(test_program), std::move(step_program)), operands,
              types_of(state));
}

}  // namespace

Results while_loop(const Function& condition, const Function& body, const Tensors& init) {
  const auto checked = [&](const Tensors& state) {
    return checked_predicate("while_loop", condition(state));
  };
  Tensors next;
  const Tensors results =
      loop_while_any(checked, [&](const Tensors& state) { return next = body(state); }, init);
  return as_weak_as(init, next, results);
}

}  // namespace jacana
