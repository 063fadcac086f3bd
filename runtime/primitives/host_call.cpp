#include "runtime/primitives/host_call.hpp"

#include <fmt/core.h>

#include <cstring>

#include "jacana/creation.hpp"
#include "jacana/transforms.hpp"
#include "jit/base/counters.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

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

Batch member_by_member(const Equation& at, const Batch& x) {
  ++base::counters.loop_fallbacks;
  const Mask batched = batched_mask(x);
  const auto step = [&](const Tensors& /*carry*/, const Tensors& slices) {
    Tensors inputs = spread(slices, batched);
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = batched[i] ? inputs[i] : x[i].value;
    return ScanResult{{}, emit(at.primitive, std::move(inputs), types_of(at.outputs))};
  };
  return all_batched(scan(step, {}, picked(values_of(x), batched)).ys);
}

/// A first input for a primitive that `may_fail`. It becomes 0 for the members that must not run it.
Tensors with_wanted_flag(const Tensors& inputs) { return joined<Tensor>({literal(1, int64)}, inputs); }
bool is_wanted_flag(const Tensor& flag) { return flag.item<std::int64_t>() != 0; }

class HostCall : public Primitive {
 public:
  HostCall(std::string_view name, std::shared_ptr<const ir::Routine> routine, bool has_flag = false)
      : Primitive({.name = name, .batchable = false, .may_fail = has_flag}), routine_(std::move(routine)) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    return ir::results_of({ir::Call{routine_}, results}, x);
  }

  Tensors jvp(const Equation& /*at*/, const Tensors& /*dx*/) const override {
    throw TypeError(
        fmt::format("{} runs on the host, so it has no derivative of its own. {}", properties_.name,
                    properties_.may_fail ? "Give it one with custom_jvp or custom_vjp, or use stop_gradient."
                                         : "Write it with Jacana's operations and make it batchable."));
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    return member_by_member(at, x);
  }

 private:
  std::shared_ptr<const ir::Routine> routine_;
};

class HostPrint : public Effect {
 public:
  HostPrint(std::string_view name, Callback f, Types inputs)
      : Effect({.name = name, .differentiable = no_inputs, .role = Role::print, .may_fail = true}),
        routine_(name, std::move(f), std::move(inputs)) {}

  void perform(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    routine_.run(inputs, outputs);
  }

  /// A rule may print its tangents, which reverse mode never computes.
  Tensors transpose(const Equation& /*at*/, const Mask& linear, const Tensors& /*dy*/) const override {
    return Tensors(linear.size());
  }

  Batch batch(const Equation& at, const Batch& x, std::int64_t /*size*/) const override {
    return member_by_member(at, x);
  }

 private:
  HostRoutine routine_;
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

void print_on_host(std::string_view name, const std::function<void(const Tensors&)>& write,
                   const Tensors& values) {
  if (!is_tracing()) return write(values);
  const auto print = [write](const Tensors& x) {
    if (is_wanted_flag(x[0])) write(tail(x, 1));
    return Tensors{Tensor(true)};
  };
  const Tensors inputs = with_wanted_flag(values);
  emit(std::make_shared<HostPrint>(name, print, types_of(inputs)), inputs, {{bool_, {}}});
}

Tensors call_where_wanted(std::string_view name, const Callback& f, const Tensors& inputs,
                          const Types& results) {
  const auto guarded = [f, results](const Tensors& x) {
    return is_wanted_flag(x[0]) ? f(tail(x, 1)) : or_zeros(Tensors(results.size()), results);
  };
  // A schedule with a callback is never cached, so what it takes is computed apart.
  if (!is_tracing()) eval(inputs);
  const Tensors operands = with_wanted_flag(inputs);
  auto routine = std::make_shared<const HostRoutine>(name, guarded, types_of(operands));
  Tensors outputs = emit(std::make_shared<HostCall>(name, std::move(routine), true), operands, results);
  if (!is_tracing()) eval(outputs);
  return outputs;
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
