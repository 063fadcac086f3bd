#include "jit/cpu/backend.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "jit/backend/kernel_cache.hpp"
#include "jit/base/counters.hpp"
#include "jit/base/interrupt.hpp"
#include "jit/base/memory.hpp"
#include "jit/base/parallel.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/base/settings.hpp"
#include "jit/cpu/code/code_pages.hpp"
#include "jit/cpu/product/matrix_product.hpp"
#include "jit/cpu/x86/compile.hpp"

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
                                             [&] { return x86::compile(kernel, isa); });
}

class KernelLaunch final : public backend::Executable {
 public:
  KernelLaunch(const passes::Launch& launch, ir::Isa isa)
      : kernel_(compiled(launch.kernel, isa)),
        arguments_(launch.arguments),
        buffers_(launch.buffers),
        extent_(launch.parallel_extent),
        alignment_(launch.alignment),
        cycles_(launch.cycles * (interpreted() ? 100 : 1)) {}

  double cycles() const { return cycles_; }
  bool interpreted() const { return kernel_->interpreted(); }

  void launch(void* const* slots) const override {
    if (cycles_ < base::least_parallel_cycles) {
      run(slots, 0, extent_);
    } else {
      base::run_interruptibly(extent_, alignment_, cycles_,
                              [&](std::int64_t begin, std::int64_t end) { run(slots, begin, end); });
    }
    count_launch(interpreted());
  }

  /// The part of this range that the parallel loop has.
  void run(void* const* slots, std::int64_t begin, std::int64_t end) const {
    std::array<std::int64_t, 64> few;  // NOLINT(*-member-init): filled below, on the path of every launch.
    const std::shared_ptr<void> many = arguments_.size() > few.size()
                                           ? base::temporary_bytes(arguments_.size() * sizeof(std::int64_t))
                                           : nullptr;
    if (base::in_dry_run()) return kernel_->prepare();
    std::int64_t* arguments = many ? static_cast<std::int64_t*>(many.get()) : few.data();
    std::ranges::copy(arguments_, arguments);
    for (const passes::SlotUse& use : buffers_)
      arguments[use.argument] = std::bit_cast<std::int64_t>(slots[use.slot]);
    if (begin < extent_) kernel_->run(arguments, begin, std::min(end, extent_));
  }

 private:
  std::shared_ptr<const ir::CompiledKernel> kernel_;
  std::vector<std::int64_t> arguments_;
  std::vector<passes::SlotUse> buffers_;
  std::int64_t extent_;
  std::int64_t alignment_;
  double cycles_;
};

MatrixProduct::Operand operand_of(const Shape& strides) {
  return {{strides.begin(), strides.end() - 2}, strides[strides.size() - 2], strides.back()};
}

class ProductLaunch final : public backend::Executable {
 public:
  ProductLaunch(const passes::ProductStep& step, ir::Isa isa)
      : step_(step),
        isa_(x86::code_refused() ? ir::Isa::portable : isa),
        product_{.dtype = step.type.dtype,
                 .batch_extents = {step.type.shape.begin(), step.type.shape.end() - 2},
                 .rows = step.type.shape[step.type.rank() - 2],
                 .columns = step.type.shape.back(),
                 .depth = step.depth,
                 .a = operand_of(step.a.strides),
                 .b = operand_of(step.b.strides),
                 .derivative = step.derivative} {}

  double cycles() const { return step_.cycles; }
  bool interpreted() const { return interpreted_->load(std::memory_order_relaxed); }

  void launch(void* const* slots) const override {
    compute(step_.a.start(slots, product_.dtype), step_.b.start(slots, product_.dtype), slots[step_.result]);
    count_launch(interpreted());
  }

  /// The part of this range that the parallel axis has, on the caller's thread.
  void run(void* const* slots, std::int64_t begin, std::int64_t end) const {
    if (begin >= step_.parallel_extent) return;
    const int axis = step_.parallel_axis;
    const bool by_rows = axis == std::ssize(product_.batch_extents);
    const auto start = [&](const passes::StridedOperand& operand, std::int64_t index) {
      return static_cast<const std::byte*>(operand.start(slots, product_.dtype)) +
             (index * operand.strides[axis] * itemsize(product_.dtype));
    };
    compute(start(step_.a, begin), start(step_.b, by_rows ? 0 : begin),
            static_cast<std::byte*>(slots[step_.result]) + (begin * step_.buffers.back().bytes_per_index),
            ProductPiece{axis, std::min(end, step_.parallel_extent) - begin});
  }

 private:
  void compute(const void* a, const void* b, void* c, std::optional<ProductPiece> piece = {}) const {
    if (multiply(product_, isa_, a, b, c, piece) && !interpreted()) *interpreted_ = true;
  }

  passes::ProductStep step_;
  ir::Isa isa_;
  MatrixProduct product_;
  std::shared_ptr<std::atomic<bool>> interpreted_ = std::make_shared<std::atomic<bool>>(false);
};

class BandLaunch final : public backend::Executable {
 public:
  BandLaunch(const passes::Band& band, ir::Isa isa)
      : units_(band.units), tiles_(band.tiles), scratch_(band.scratch), scratch_bytes_(band.scratch_bytes) {
    const ir::Overloaded add{
        [&](const passes::Launch& step) { launches_.emplace_back(KernelLaunch(step, isa)); },
        [&](const passes::ProductStep& step) { launches_.emplace_back(ProductLaunch(step, isa)); },
    };
    for (const passes::Band::Member& member : band.members) {
      std::visit(add, member);
      cycles_ += std::visit([](const auto& launch) { return launch.cycles(); }, launches_.back());
      for (const passes::SlotUse& use : buffers_of(member)) slot_count_ = std::max(slot_count_, use.slot + 1);
    }
  }

  void launch(void* const* slots) const override {
    if (cycles_ >= base::least_parallel_cycles) {
      base::run_interruptibly(tiles_, 1, cycles_,
                              [&](std::int64_t begin, std::int64_t end) { run(slots, begin, end); });
    } else {
      run(slots, 0, tiles_);
    }
    for (const auto& member : launches_)
      std::visit([](const auto& launch) { count_launch(launch.interpreted()); }, member);
  }

 private:
  void run(void* const* slots, std::int64_t begin, std::int64_t end) const {
    const std::shared_ptr<void> memory = base::allocate_temporary(scratch_bytes_);
    std::pmr::vector<void*> own(slots, slots + slot_count_, base::temporary_memory());
    for (std::int64_t tile = begin; tile < end; ++tile) {
      // The kernels address whole tensors, so each is told of one whose current tile lies in the scratch.
      for (const passes::Band::Scratch& scratch : scratch_) {
        own[scratch.slot] = std::bit_cast<void*>(std::bit_cast<std::int64_t>(memory.get()) + scratch.offset -
                                                 (tile * scratch.bytes));
      }
      for (std::size_t i = 0; i < launches_.size(); ++i) {
        std::visit(
            [&](const auto& launch) { launch.run(own.data(), tile * units_[i], (tile + 1) * units_[i]); },
            launches_[i]);
      }
    }
  }

  std::vector<std::variant<KernelLaunch, ProductLaunch>> launches_;
  std::vector<std::int64_t> units_;
  std::int64_t tiles_;
  std::vector<passes::Band::Scratch> scratch_;
  std::int64_t scratch_bytes_;
  passes::SlotId slot_count_ = 0;
  double cycles_ = 0;
};

class CpuBackend final : public backend::Backend {
 public:
  constexpr explicit CpuBackend(ir::Isa isa) : isa_(isa) {}

  ir::Device device() const override { return ir::Device::cpu; }
  passes::Machine machine() const override { return {.tile_bytes = base::tile_bytes()}; }

  backend::Executables compile(const passes::Schedule& schedule) const override {
    backend::Executables steps;
    const ir::Overloaded add{
        [&](const passes::Launch& step) { steps.push_back(std::make_unique<KernelLaunch>(step, isa_)); },
        [&](const passes::Band& step) { steps.push_back(std::make_unique<BandLaunch>(step, isa_)); },
        [&](const passes::ProductStep& step) {
          steps.push_back(std::make_unique<ProductLaunch>(step, isa_));
        },
        [&](const passes::ProcedureStep&) { steps.emplace_back(); },
    };
    for (const passes::Step& step : schedule.steps) {
      base::poll_interrupt();
      std::visit(add, step);
    }
    return steps;
  }

  std::string code_of(const passes::Launch& launch) const override {
    return x86::disassemble(launch.kernel, isa_);
  }

  std::shared_ptr<void> allocate(std::int64_t bytes) const override { return base::allocate(bytes); }
  std::shared_ptr<void> allocate_temporary(std::int64_t bytes) const override {
    return base::allocate_temporary(bytes);
  }
  void copy(void* to, const void* from, std::int64_t bytes) const override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void upload(void* to, const void* from, std::int64_t bytes, bool /*foreign*/) const override {
    copy(to, from, bytes);
  }
  void download(void* to, const void* from, std::int64_t bytes) const override { copy(to, from, bytes); }

 private:
  ir::Isa isa_;
};

}  // namespace

const backend::Backend& backend_for(ir::Isa isa) {
  static constexpr std::array backends = {CpuBackend(ir::Isa::portable), CpuBackend(ir::Isa::avx2),
                                          CpuBackend(ir::Isa::avx512)};
  return backends[static_cast<int>(isa)];
}

}  // namespace jacana::cpu
