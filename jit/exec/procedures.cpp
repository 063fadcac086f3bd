#include "jit/cuda/gpu.hpp"
#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/memory.hpp"

/// Control flow that the host runs, by replaying the compiled body.
namespace jacana::exec {
namespace {

using passes::ProcedureStep;
using Inputs = std::vector<const void*>;
using Outputs = std::vector<void*>;

template <class Pointers>
Pointers pointers_to(const std::vector<passes::SlotId>& which, void* const* slots) {
  Pointers pointers;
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
        results_(results.begin(), results.begin() + static_cast<std::ptrdiff_t>(count)) {
    for (std::size_t i = 0; i < count; ++i) spares_.push_back(allocate(step.input_bytes[i], device));
  }

  void advance(Program::Frame& body, Inputs& inputs, Outputs& outputs) const {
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
  std::vector<std::shared_ptr<void>> spares_;
};

Action action_for(const ir::Loop& loop, const ProcedureStep& step, Target target) {
  return [loop, step, body = std::make_shared<Program>(*loop.body, target)](void* const* slots) {
    auto inputs = pointers_to<Inputs>(step.inputs, slots);
    auto outputs = pointers_to<Outputs>(step.results, slots);
    const Carries carries(step, loop.carries, outputs, body->target().device);
    Program::Frame frame(*body);
    for (std::int64_t count = 0; count < loop.length; ++count) {
      const std::int64_t position = loop.reverse ? loop.length - 1 - count : count;
      const auto slice = [&](passes::SlotId slot, std::int64_t bytes) {
        return static_cast<std::byte*>(slots[slot]) + (position * (bytes / loop.length));
      };
      for (int i = loop.carries; i < loop.carries + loop.sequences; ++i) {
        inputs[i] = slice(step.inputs[i], step.input_bytes[i]);
      }
      for (std::size_t i = loop.carries; i < outputs.size(); ++i) {
        outputs[i] = slice(step.results[i], step.procedure.results[i].bytes());
      }
      carries.advance(frame, inputs, outputs);
    }
    carries.finish(inputs);
  };
}

Action action_for(const ir::While& loop, const ProcedureStep& step, Target target) {
  return [step, condition = std::make_shared<Program>(*loop.condition, target),
          body = std::make_shared<Program>(*loop.body, target)](void* const* slots) {
    auto inputs = pointers_to<Inputs>(step.inputs, slots);
    auto outputs = pointers_to<Outputs>(step.results, slots);
    const ir::Device device = body->target().device;
    const Carries carries(step, outputs.size(), outputs, device);
    Program::Frame condition_frame(*condition);
    Program::Frame body_frame(*body);
    const std::shared_ptr<void> answer = allocate(1, device);
    const auto again = [&] {
      condition_frame.run(inputs, std::array{answer.get()});
      return read<std::uint8_t>(answer.get(), device) != 0;
    };
    while (again()) carries.advance(body_frame, inputs, outputs);
    carries.finish(inputs);
  };
}

Action action_for(const ir::Branch& branch, const ProcedureStep& step, Target target) {
  return [step, if_true = std::make_shared<Program>(*branch.if_true, target),
          if_false = std::make_shared<Program>(*branch.if_false, target)](void* const* slots) {
    const auto inputs = pointers_to<Inputs>(step.inputs, slots);
    Program::Frame frame(read<std::uint8_t>(inputs[0], if_true->target().device) != 0 ? *if_true : *if_false);
    frame.run(std::span(inputs).subspan(1), pointers_to<Outputs>(step.results, slots));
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
    routine->run(pointers_to<Inputs>(inputs, slots), pointers_to<Outputs>(results, slots));
  };
}

}  // namespace

Action make_action(const ProcedureStep& step, Target target) {
  return std::visit([&](const auto& kind) { return action_for(kind, step, target); }, step.procedure.kind);
}

}  // namespace jacana::exec
