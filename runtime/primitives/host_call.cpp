#include "runtime/primitives/host_call.hpp"

#include <fmt/core.h>

#include <cstring>

#include "jacana/creation.hpp"
#include "jacana/transforms.hpp"
#include "jit/base/counters.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using Callback = std::function<Tensors(const Tensors&)>;

class HostRoutine : public ir::Routine {
 public:
  HostRoutine(std::string_view name, Callback f, Types inputs)
      : name_(name), f_(std::move(f)), inputs_(std::move(inputs)) {}

  std::string name() const override { return std::string(name_); }
  bool cacheable() const override { return false; }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const Pause pause;
    Tensors arguments;
    // Copies, because the callback may keep them and the buffers are used again.
    for (const TensorType& type : inputs_)
      arguments.push_back(placed(copy_from(inputs[arguments.size()], type.shape, type.dtype), type.device));
    const Tensors results = f_(arguments);
    eval(results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].size() > 0) std::memcpy(outputs[i], results[i].data(), type_of(results[i]).bytes());
    }
  }

 private:
  std::string_view name_;
  Callback f_;
  Types inputs_;
};

class HostCall : public Primitive {
 public:
  HostCall(std::string_view name, std::shared_ptr<const ir::Routine> routine)
      : Primitive({.name = name, .batchable = false}), routine_(std::move(routine)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return ir::results_of({ir::Call{routine_}, results}, x);
  }

  Tensors jvp(const Equation& /*at*/, const Tensors& /*dx*/) const override {
    throw TypeError(
        fmt::format("{} runs on the host, so it has no derivative of its own. Write it with Jacana's "
                    "operations and make it batchable.",
                    properties_.name));
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    ++base::counters.loop_fallbacks;
    const Mask batched = batched_mask(x);
    const auto step = [&](const Tensors& /*carry*/, const Tensors& slices) {
      Tensors inputs = spread(slices, batched);
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = batched[i] ? inputs[i] : x[i].value;
      return ScanResult{{}, emit(at.primitive, std::move(inputs), types_of(at.outputs))};
    };
    return all_batched(scan(step, {}, picked(values_of(x), batched)).ys);
  }

 private:
  std::shared_ptr<const ir::Routine> routine_;
};

class HostEffect : public Effect {
 public:
  HostEffect(std::string_view name, Callback f, Types inputs)
      : Effect({.name = name, .differentiable = no_inputs}),
        routine_(name, std::move(f), std::move(inputs)) {}

  void perform(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    routine_.run(inputs, outputs);
  }

  Batch batch(const Equation& /*at*/, const Batch& /*x*/, std::int64_t /*size*/) const override {
    throw ValueError(fmt::format("{}: it cannot run inside vmap. Call it outside.", properties_.name));
  }

 private:
  HostRoutine routine_;
};

}  // namespace

Tensors call_as_effect(std::string_view name, const Callback& f, const Tensors& inputs,
                       const Types& results) {
  if (!is_tracing()) return f(inputs);
  return emit(std::make_shared<HostEffect>(name, f, types_of(inputs)), inputs, results);
}

Tensors call_routine(std::string_view name, std::shared_ptr<const ir::Routine> routine, const Tensors& inputs,
                     const Types& results) {
  return emit(std::make_shared<HostCall>(name, std::move(routine)), inputs, results);
}

Tensors call_on_host(std::string_view name, const Callback& f, const Tensors& inputs, const Types& results) {
  Tensors outputs =
      call_routine(name, std::make_shared<const HostRoutine>(name, f, types_of(inputs)), inputs, results);
  if (!is_tracing()) eval(outputs);
  return outputs;
}

}  // namespace jacana::ops
