#include "jit/cpu/launches.hpp"

#include <algorithm>
#include <bit>

#include "jit/backend/kernel_cache.hpp"
#include "jit/base/counters.hpp"
#include "jit/base/memory.hpp"
#include "jit/base/parallel.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/cpu/generate/compile.hpp"
#include "jit/cpu/generate/tile_functions.hpp"
#include "jit/cpu/native/code_pages.hpp"
#include "jit/cpu/product/matrix_product.hpp"

namespace jacana::cpu {
namespace {

/// After it has run, since the interpreter may take over during a launch.
void count_launch(bool interpreted) {
  if (base::ScratchPool::current() != nullptr) return;
  base::counters.kernel_launches.fetch_add(1, std::memory_order_relaxed);
  if (interpreted) base::counters.interpreted_launches.fetch_add(1, std::memory_order_relaxed);
}

std::shared_ptr<const ir::CompiledKernel> compiled(const ir::Kernel& kernel, ir::Isa isa) {
  return backend::cached<ir::CompiledKernel>(backend::key_of(kernel, {static_cast<int>(isa)}),
                                             [&] { return native::compile(kernel, isa); });
}

MatrixProduct::Operand operand_of(const passes::Strided& layout) {
  const int rows = layout.rank() - 2;
  MatrixProduct::Operand operand{.row_stride = layout.stride(rows), .column_stride = layout.stride(rows + 1)};
  for (int axis = 0; axis < rows; ++axis) operand.batch_strides.push_back(layout.stride(axis));
  if (!layout.has_strides() || is_half(layout.precision))
    operand.layout = std::make_shared<const passes::Strided>(layout);
  return operand;
}

class ProductLaunch final : public backend::Executable {
 public:
  ProductLaunch(const passes::ProductStep& step, ir::Isa isa)
      : step_(step),
        isa_(native::code_refused() ? ir::Isa::portable : isa),
        product_{.dtype = step.type.dtype,
                 .batch_extents = {step.type.shape.begin(), step.type.shape.end() - 2},
                 .rows = step.type.shape[step.type.rank() - 2],
                 .columns = step.type.shape.back(),
                 .depth = step.depth,
                 .a = operand_of(step.a.layout),
                 .b = operand_of(step.b.layout),
                 .derivative = step.derivative,
                 .in_pairs = step.a.layout.precision == bfloat16 && step.b.layout.precision == bfloat16 &&
                             native::has_fast_pairs(isa_)} {}

  void launch(void* const* slots) const override { count_launch(run(slots)); }

  /// Returns whether any of it took the portable path.
  bool run(void* const* slots, std::optional<ProductPiece> piece = {}) const {
    return multiply(product_, isa_, step_.a.start(slots), step_.b.start(slots), slots[step_.result], piece);
  }

  /// A range of the parallel axis, on the caller's thread.
  void run(void* const* slots, std::int64_t begin, std::int64_t end) const {
    if (begin < end) run(slots, ProductPiece{step_.parallel_axis, begin, end - begin});
  }

  /// Generates the code for a range, or for the whole if that is empty, by running it on memory of its own.
  void prepare(std::int64_t begin, std::int64_t end) const {
    const std::array sizes = {(step_.a.layout.reach().high + 1) * itemsize(step_.a.layout.dtype),
                              (step_.b.layout.reach().high + 1) * itemsize(step_.b.layout.dtype),
                              step_.type.bytes()};
    std::array<std::shared_ptr<void>, 3> blocks;
    std::array<void*, 3> slots{};
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const std::int64_t piece = begin < end ? step_.buffers[i].bytes_per_index : 0;
      blocks[i] = base::allocate(piece > 0 ? piece * (end - begin) : sizes[i]);
      slots[i] = std::bit_cast<void*>(std::bit_cast<std::int64_t>(blocks[i].get()) - (piece * begin));
    }
    begin < end ? run(slots.data(), begin, end) : void(run(slots.data()));
  }

 private:
  passes::ProductStep step_;
  ir::Isa isa_;
  MatrixProduct product_;
};

/// What a kernel calls.
class HostCall final : public backend::Executable {
 public:
  HostCall(const passes::Callee& callee, ir::Isa isa) : callee_(callee) {
    if (callee.product) product_.emplace(*callee.product, isa);
  }

  void launch(void* const* slots) const override {
    if (!product_)
      return callee_.routine->run({slots, callee_.inputs}, {slots + callee_.inputs, callee_.outputs});
    if (callee_.piece > 0)
      return product_->run(slots, std::bit_cast<std::int64_t>(slots[3]),
                           std::bit_cast<std::int64_t>(slots[4]));
    product_->run(slots);
  }

  void prepare() const {
    if (!product_) return base::ScratchPool::current()->routines.push_back(callee_.routine->name());
    const std::int64_t extent = callee_.product->parallel_extent;
    product_->prepare(0, std::min(callee_.piece, extent));
    if (callee_.piece > 0 && extent % callee_.piece != 0)
      product_->prepare(extent - (extent % callee_.piece), extent);
  }

 private:
  passes::Callee callee_;
  std::optional<ProductLaunch> product_;
};

class KernelLaunch final : public backend::Executable {
 public:
  KernelLaunch(const passes::Launch& launch, ir::Isa isa)
      : kernel_(compiled(launch.kernel, isa)),
        arguments_(launch.arguments),
        buffers_(launch.buffers),
        extent_(launch.parallel_extent),
        alignment_(launch.alignment),
        cycles_(launch.cycles * (kernel_->interpreted() ? 100 : 1)),
        local_bytes_(launch.local_bytes),
        local_argument_(launch.local_argument),
        unbounded_(launch.has_control_flow) {
    for (const passes::Callee& callee : launch.callees) {
      const backend::Executable* call = calls_.emplace_back(std::make_unique<HostCall>(callee, isa)).get();
      arguments_[callee.argument] = std::bit_cast<std::int64_t>(call);
    }
  }

  void launch(void* const* slots) const override {
    if (cycles_ < base::least_parallel_cycles) {
      run(slots, 0, extent_);
    } else {
      base::run_interruptibly(
          extent_, alignment_, cycles_, [&](std::int64_t begin, std::int64_t end) { run(slots, begin, end); },
          unbounded_);
    }
    count_launch(kernel_->interpreted());
  }

 private:
  void run(void* const* slots, std::int64_t begin, std::int64_t end) const {
    std::array<std::int64_t, 64> few;  // NOLINT(*-member-init): filled below, on the path of every launch.
    const std::shared_ptr<void> many = arguments_.size() > few.size()
                                           ? base::temporary_bytes(arguments_.size() * sizeof(std::int64_t))
                                           : nullptr;
    const std::shared_ptr<void> local = local_bytes_ > 0 ? base::allocate_temporary(local_bytes_) : nullptr;
    if (base::in_dry_run()) {
      for (const auto& call : calls_) call->prepare();
      return kernel_->prepare();
    }
    std::int64_t* arguments = many ? static_cast<std::int64_t*>(many.get()) : few.data();
    std::ranges::copy(arguments_, arguments);
    for (const passes::SlotUse& use : buffers_)
      arguments[use.argument] = std::bit_cast<std::int64_t>(slots[use.slot]);
    if (local) arguments[local_argument_] = std::bit_cast<std::int64_t>(local.get());
    kernel_->run(arguments, begin, end);
  }

  std::shared_ptr<const ir::CompiledKernel> kernel_;
  std::vector<std::int64_t> arguments_;
  std::vector<passes::SlotUse> buffers_;
  std::int64_t extent_;
  std::int64_t alignment_;
  double cycles_;
  std::int64_t local_bytes_;
  int local_argument_;
  bool unbounded_;
  std::vector<std::unique_ptr<HostCall>> calls_;
};

}  // namespace

std::unique_ptr<const backend::Executable> compile_step(const passes::Step& step, ir::Isa isa) {
  if (const auto* launch = std::get_if<passes::Launch>(&step))
    return std::make_unique<KernelLaunch>(*launch, isa);
  const auto* product = std::get_if<passes::ProductStep>(&step);
  return product != nullptr ? std::make_unique<ProductLaunch>(*product, isa) : nullptr;
}

}  // namespace jacana::cpu
