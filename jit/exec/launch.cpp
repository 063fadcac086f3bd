#include <algorithm>
#include <bit>

#include "jit/exec/actions.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/kernel_cache.hpp"
#include "jit/exec/matrix_product.hpp"
#include "jit/exec/parallel.hpp"

namespace jacana::exec {
namespace {

void count_launch(ir::Isa isa) {
  counters.kernel_launches.fetch_add(1, std::memory_order_relaxed);
  if (isa == ir::Isa::portable) counters.interpreted_launches.fetch_add(1, std::memory_order_relaxed);
}

class KernelLaunch {
 public:
  KernelLaunch(const passes::Launch& launch, ir::Isa isa)
      : kernel_(compiled(launch.kernel, isa)),
        isa_(isa),
        arguments_(launch.arguments),
        buffers_(launch.buffers),
        extent_(launch.parallel_extent),
        alignment_(launch.alignment),
        cycles_(launch.cycles * (isa == ir::Isa::portable ? 100 : 1)) {}

  void operator()(void* const* slots) const {
    std::array<std::int64_t, 64> few;  // NOLINT(*-member-init): filled below, on the path of every launch.
    std::vector<std::int64_t> many(arguments_.size() > few.size() ? arguments_.size() : 0);
    std::int64_t* arguments = many.empty() ? few.data() : many.data();
    std::ranges::copy(arguments_, arguments);
    for (const auto& [position, slot] : buffers_)
      arguments[position] = std::bit_cast<std::int64_t>(slots[slot]);

    count_launch(isa_);
    if (extent_ <= alignment_ || !worth_threads(cycles_)) {
      kernel_->run(arguments, 0, extent_);
      return;
    }
    parallel_for(extent_, alignment_,
                 [&](std::int64_t begin, std::int64_t end) { kernel_->run(arguments, begin, end); });
  }

 private:
  std::shared_ptr<const ir::CompiledKernel> kernel_;
  ir::Isa isa_;
  std::vector<std::int64_t> arguments_;
  std::vector<std::pair<int, passes::SlotId>> buffers_;
  std::int64_t extent_;
  std::int64_t alignment_;
  double cycles_;
};

MatrixProduct::Operand operand_of(const Shape& strides) {
  return {{strides.begin(), strides.end() - 2}, strides[strides.size() - 2], strides.back()};
}

}  // namespace

Action make_action(const passes::Launch& launch, Target target) { return KernelLaunch(launch, target.isa); }

Action make_action(const passes::ProductStep& step, Target target) {
  const Shape& shape = step.type.shape;
  const MatrixProduct product{.dtype = step.type.dtype,
                              .batch_extents = {shape.begin(), shape.end() - 2},
                              .rows = shape[shape.size() - 2],
                              .columns = shape.back(),
                              .depth = step.depth,
                              .a = operand_of(step.a.strides),
                              .b = operand_of(step.b.strides)};
  return [product, step, isa = target.isa](void* const* slots) {
    const auto start = [&](const passes::StridedOperand& operand) {
      return static_cast<const std::byte*>(slots[operand.slot]) + (operand.offset * itemsize(product.dtype));
    };
    count_launch(isa);
    multiply(product, isa, start(step.a), start(step.b), slots[step.result]);
  };
}

}  // namespace jacana::exec
