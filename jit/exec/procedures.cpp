#include <numeric>

#include "jit/cuda/gpu.hpp"
#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/interrupt.hpp"
#include "jit/exec/memory.hpp"
#include "jit/exec/reserve.hpp"
#include "jit/passes/lowering.hpp"

/// Control flow that the host runs, by replaying the compiled body.
namespace jacana::exec {
namespace {

using passes::ProcedureStep;
using Inputs = std::pmr::vector<const void*>;
using Outputs = std::pmr::vector<void*>;

template <class Pointers>
Pointers pointers_to(const std::vector<passes::SlotId>& which, void* const* slots) {
  Pointers pointers(temporary_memory());
  pointers.reserve(which.size());
  for (const passes::SlotId slot : which) pointers.push_back(slots[slot]);
  return pointers;
}

/// A step reads its carries from one set of buffers and writes them to another: the results and a spare.
class Carries {
 public:
  Carries(const ProcedureStep& step, std::size_t count, const Outputs& results, ir::Device device)
      : step_(step),
        device_(device),
        results_(results.begin(), results.begin() + static_cast<std::ptrdiff_t>(count), temporary_memory()),
        spares_(temporary_memory()) {
    spares_.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      spares_.push_back(allocate_temporary(step.input_bytes[i], device));
  }

  /// `body` is a frame or a `Stretch`.
  template <class Body>
  void advance(Body& body, Inputs& inputs, Outputs& outputs) {
    // A step may take only nanoseconds. The launches of a long one poll for themselves.
    constexpr int steps_between_polls = 64;
    if (++steps_ % steps_between_polls == 0) poll_interrupt();
    for (std::size_t i = 0; i < results_.size(); ++i) {
      outputs[i] = inputs[i] == results_[i] ? spares_[i].get() : results_[i];
    }
    body.run(inputs, outputs);
    std::copy_n(outputs.begin(), results_.size(), inputs.begin());
  }

  void finish(const Inputs& inputs) const {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (inputs[i] != results_[i]) copy(results_[i], inputs[i], step_.input_bytes[i], device_);
    }
  }

 private:
  const ProcedureStep& step_;
  ir::Device device_;
  Outputs results_;
  std::pmr::vector<std::shared_ptr<void>> spares_;
  std::int64_t steps_ = 0;
};

/// A loop under way.
class Walk {
 public:
  Walk(const ir::Loop& loop, const ProcedureStep& step, void* const* slots, ir::Device device)
      : loop_(loop),
        step_(step),
        slots_(slots),
        inputs_(pointers_to<Inputs>(step.inputs, slots)),
        outputs_(pointers_to<Outputs>(step.results, slots)),
        carries_(step, loop.carries, outputs_, device) {}

  /// Runs `body`, which takes `steps` steps, as often as it fits into what is left.
  template <class Body>
  void repeat(Body& body, std::int64_t steps) {
    for (; steps <= loop_.length - done_; done_ += steps) {
      const std::int64_t position = loop_.reverse ? loop_.length - steps - done_ : done_;
      const auto slice = [&](passes::SlotId slot, std::int64_t bytes) {
        return static_cast<std::byte*>(slots_[slot]) + (position * (bytes / loop_.length));
      };
      for (int i = loop_.carries; i < loop_.carries + loop_.sequences; ++i) {
        inputs_[i] = slice(step_.inputs[i], step_.input_bytes[i]);
      }
      for (std::size_t i = loop_.carries; i < outputs_.size(); ++i) {
        outputs_[i] = slice(step_.results[i], step_.procedure.results[i].bytes());
      }
      carries_.advance(body, inputs_, outputs_);
      if (rehearsing()) return;
    }
  }

  void finish() const { carries_.finish(inputs_); }

 private:
  const ir::Loop& loop_;
  const ProcedureStep& step_;
  void* const* slots_;
  Inputs inputs_;
  Outputs outputs_;
  Carries carries_;
  std::int64_t done_ = 0;
};

/// Some steps of a loop, as one kernel.
class Stretch {
 public:
  Stretch(ir::Loop loop, std::int64_t steps, ProcedureStep step, Target target) {
    loop.length = steps;
    std::iota(step.inputs.begin(), step.inputs.end(), 0);
    std::iota(step.results.begin(), step.results.end(), step.inputs.size());
    launch_ = make_action(passes::lower_loop(loop, step).value(), target);
  }

  void run(const Inputs& inputs, const Outputs& outputs) const {
    Outputs slots(temporary_memory());
    slots.reserve(inputs.size() + outputs.size());
    for (const void* input : inputs) slots.push_back(const_cast<void*>(input));
    slots.insert(slots.end(), outputs.begin(), outputs.end());
    launch_(slots.data());
  }

 private:
  Action launch_;
};

Action action_in_stretches(const ir::Loop& loop, const ProcedureStep& step, Target target) {
  // Never 0, which would be repeated for ever.
  const std::int64_t rest = ((loop.length - 1) % step.stretch) + 1;
  return [loop, step, rest, whole = Stretch(loop, step.stretch, step, target),
          last = Stretch(loop, rest, step, target), device = target.device](void* const* slots) {
    Walk walk(loop, step, slots, device);
    walk.repeat(whole, step.stretch);
    walk.repeat(last, rest);
    walk.finish();
  };
}

Action action_for(const ir::Loop& loop, const ProcedureStep& step, Target target) {
  if (step.stretch > 0) return action_in_stretches(loop, step, target);
  return [loop, step, body = std::make_shared<Program>(*loop.body, target)](void* const* slots) {
    Walk walk(loop, step, slots, body->target().device);
    Program::Frame frame(*body);
    walk.repeat(frame, 1);
    walk.finish();
  };
}

Action action_for(const ir::While& loop, const ProcedureStep& step, Target target) {
  return [step, condition = std::make_shared<Program>(*loop.condition, target),
          body = std::make_shared<Program>(*loop.body, target)](void* const* slots) {
    auto inputs = pointers_to<Inputs>(step.inputs, slots);
    auto outputs = pointers_to<Outputs>(step.results, slots);
    const ir::Device device = body->target().device;
    Carries carries(step, outputs.size(), outputs, device);
    Program::Frame condition_frame(*condition);
    Program::Frame body_frame(*body);
    const std::shared_ptr<void> answer = allocate_temporary(1, device);
    const auto again = [&] {
      condition_frame.run(inputs, std::array{answer.get()});
      return read<std::uint8_t>(answer.get(), device) != 0;
    };
    if (rehearsing()) {
      again();
      return carries.advance(body_frame, inputs, outputs);
    }
    while (again()) carries.advance(body_frame, inputs, outputs);
    carries.finish(inputs);
  };
}

Action action_for(const ir::Branch& branch, const ProcedureStep& step, Target target) {
  return [step, if_true = std::make_shared<Program>(*branch.if_true, target),
          if_false = std::make_shared<Program>(*branch.if_false, target)](void* const* slots) {
    const auto inputs = pointers_to<Inputs>(step.inputs, slots);
    const bool holds = read<std::uint8_t>(inputs[0], if_true->target().device) != 0;
    const auto run = [&](const Program& side) {
      Program::Frame(side).run(std::span(inputs).subspan(1), pointers_to<Outputs>(step.results, slots));
    };
    run(holds ? *if_true : *if_false);
    if (rehearsing()) run(holds ? *if_false : *if_true);
  };
}

/// Runs a routine on copies in the host's memory.
void fall_back(const ir::Routine& routine, const ProcedureStep& step, void* const* slots, ir::Device gpu) {
  counters.host_fallbacks.fetch_add(1, std::memory_order_relaxed);
  std::vector<std::shared_ptr<void>> copies;
  Inputs inputs;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    void* on_host = copies.emplace_back(allocate(step.input_bytes[i])).get();
    download(on_host, slots[step.inputs[i]], step.input_bytes[i], gpu);
    inputs.push_back(on_host);
  }
  Outputs outputs;
  for (const ir::TensorType& type : step.procedure.results)
    outputs.push_back(copies.emplace_back(allocate(type.bytes())).get());
  routine.run(inputs, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::int64_t bytes = step.procedure.results[i].bytes();
    if (bytes > 0) cuda::Gpu::get(gpu).upload(slots[step.results[i]], outputs[i], bytes);
  }
}

Action action_for(const ir::Call& call, const ProcedureStep& step, Target target) {
  if (is_gpu(target.device))
    return [call, step, target](void* const* slots) { fall_back(*call.routine, step, slots, target.device); };
  return [routine = call.routine, inputs = step.inputs, results = step.results](void* const* slots) {
    poll_interrupt();
    if (rehearsing()) return Reserve::current()->routines.push_back(routine->name());
    routine->run(pointers_to<Inputs>(inputs, slots), pointers_to<Outputs>(results, slots));
  };
}

}  // namespace

Action make_action(const ProcedureStep& step, Target target) {
  return std::visit([&](const auto& kind) { return action_for(kind, step, target); }, step.procedure.kind);
}

}  // namespace jacana::exec
