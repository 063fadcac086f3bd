#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "jacana/transforms.hpp"
#include "runtime/control/body.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/views.hpp"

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
    properties_.runs_backward = false;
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

  /// The tangents go round the loop beside the state. There is no reverse mode to serve, so the marks need
  /// not: only an element whose tangent is not finite needs one.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Mask& wanted) const override {
    const LoopAnalysis loop = analyze_loop(body_, facts, wanted, count());
    if (dx.empty()) return {{}, facts_after(loop, marks_alone(at.inputs, facts, loop))};
    const Mask carried = head(tangent_fixed_point(body_, defined_mask(dx), count()), count());
    const Types types = types_of(at.outputs);
    const auto marks_from = [&](const Tensors& tangents) {
      Tensors marks = picked(or_zeros(spread(tangents, carried), types), loop.marked);
      for (Tensor& mark : marks) mark = ~isfinite(mark);
      return marks;
    };
    const auto step = [&](const Tensors& x, const Tensors& tangents) {
      const Replayed next =
          replay_with_tangents(body_, x, joined(spread(tangents, carried), tail(dx, count())),
                               with_marks(loop.inputs, loop.marked, marks_from(tangents)));
      return joined(next.values, picked(or_zeros(next.tangents, types), carried));
    };
    const Tensors last = beside_state(at.inputs, picked(or_zeros(head(dx, count()), types), carried), step);
    return {spread(last, carried), facts_after(loop, marks_from(last))};
  }

  Tensors transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& /*dy*/) const override {
    throw TypeError(
        "while_loop: it has no reverse mode, because its number of steps is not known ahead. Use jvp or "
        "jacobian, which run forward, or a scan of a fixed length.");
  }

  /// If members stop at different steps, the loop runs until the last does, and the others keep their state.
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t size) const override {
    Mask batched = fixed_point(body_, batched_mask(x), count());
    const bool ragged = dependence(condition_, batched)[0];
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
    const auto condition = [&](const Tensors& all) { return replay(condition_, operands(all)); };
    const auto body = [&](const Tensors& all) { return step(operands(all), tail(all, count())); };
    return tail<Tensor>(loop_while_any(condition, body, joined(head(inputs, count()), further)), count());
  }

  Tensors marks_alone(const Tensors& inputs, const FactList& facts, const LoopAnalysis& loop) const {
    const Tensors first = marks_of(inputs, facts, loop.marked);
    const auto step = [&](const Tensors& x, const Tensors& marks) {
      const Replayed next =
          replay_with_tangents(body_, x, {}, with_marks(loop.inputs, loop.marked, marks), loop.marked);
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
  return loop_while_any(checked, body, init);
}

}  // namespace jacana
