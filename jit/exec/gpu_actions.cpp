#include "jit/exec/gpu_actions.hpp"

#include <bit>
#include <cstring>

#include "jit/cuda/blas.hpp"
#include "jit/cuda/kernel.hpp"
#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/kernel_cache.hpp"
#include "jit/exec/memory.hpp"
#include "jit/exec/parallel.hpp"
#include "jit/exec/product_zeros.hpp"

namespace jacana::exec {
namespace {

Action action_for(const passes::Launch& launch, ir::Device device) {
  const cuda::Mapping mapping = cuda::mapping_of(launch);
  return [kernel = compiled(launch.kernel, mapping, device), fixed = cuda::arguments_of(launch, mapping),
          buffers = launch.buffers](void* const* slots) {
    std::vector<std::int64_t> arguments = fixed;
    for (const passes::SlotUse& use : buffers)
      arguments[use.argument] = std::bit_cast<std::int64_t>(slots[use.slot]);
    counters.kernel_launches.fetch_add(1, std::memory_order_relaxed);
    kernel->launch(arguments);
  };
}

Action action_for(const passes::ProductStep& step, ir::Device device) {
  const Shape& shape = step.type.shape;
  const std::size_t row = shape.size() - 2;
  const auto layout = [&](const passes::StridedOperand& operand, std::size_t depth_axis) {
    passes::Strided matrices{.shape = shape, .strides = operand.strides};
    matrices.shape[depth_axis] = step.depth;
    return blas_layout(matrices).value();
  };
  const cuda::Product product{.dtype = step.type.dtype,
                              .batch = step.type.size() / (shape[row] * shape.back()),
                              .rows = shape[row],
                              .columns = shape.back(),
                              .depth = step.depth,
                              .a = layout(step.a, row + 1),
                              .b = layout(step.b, row)};
  const Action mend = step.derivative ? action_for(launch_letting_zeros_win(step), device) : nullptr;
  return [product, step, mend, &gpu = cuda::Gpu::get(device)](void* const* slots) {
    counters.kernel_launches.fetch_add(1, std::memory_order_relaxed);
    multiply(gpu, product, step.a.start(slots, product.dtype), step.b.start(slots, product.dtype),
             slots[step.result]);
    if (mend) mend(slots);
  };
}

}  // namespace

std::vector<Action> make_gpu_actions(const std::vector<passes::Step>& steps, Target target) {
  std::vector<Action> actions(steps.size());
  parallel_for(std::ssize(steps), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      if (const auto* launch = std::get_if<passes::Launch>(&steps[i]))
        actions[i] = action_for(*launch, target.device);
    }
  });
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const auto* product = std::get_if<passes::ProductStep>(&steps[i]))
      actions[i] = action_for(*product, target.device);
    if (const auto* procedure = std::get_if<passes::ProcedureStep>(&steps[i]))
      actions[i] = make_action(*procedure, target);
  }
  return actions;
}

std::vector<ir::Buffer> gathered_on(ir::Device gpu, std::span<const ir::Buffer> inputs,
                                    const std::vector<ir::Device>& devices,
                                    const passes::Schedule& schedule) {
  constexpr std::int64_t small = 16;
  std::vector<ir::Buffer> gathered(inputs.size());
  std::vector<std::size_t> staged;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t bytes = schedule.slots[i].bytes;
    if (!is_gpu(devices[i]) && bytes > 0 && bytes <= small) {
      staged.push_back(i);
    } else {
      gathered[i] = moved(inputs[i], bytes, devices[i], gpu);
    }
  }
  if (staged.empty()) return gathered;
  std::vector<std::byte> on_host(staged.size() * small);
  const std::shared_ptr<void> block = allocate(std::ssize(on_host), gpu);
  for (std::size_t k = 0; k < staged.size(); ++k) {
    std::memcpy(&on_host[k * small], inputs[staged[k]].get(), schedule.slots[staged[k]].bytes);
    gathered[staged[k]] = {block, static_cast<const std::byte*>(block.get()) + (k * small)};
  }
  cuda::Gpu::get(gpu).upload(block.get(), on_host.data(), std::ssize(on_host));
  return gathered;
}

}  // namespace jacana::exec
