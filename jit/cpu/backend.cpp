#include "jit/cpu/backend.hpp"

#include <cstring>

#include "jit/base/interrupt.hpp"
#include "jit/base/memory.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/base/settings.hpp"
#include "jit/cpu/generate/compile.hpp"
#include "jit/cpu/launches.hpp"

namespace jacana::cpu {
namespace {

class CpuBackend final : public backend::Backend {
 public:
  constexpr explicit CpuBackend(ir::Isa isa) : isa_(isa) {}

  ir::Device device() const override { return ir::Device::cpu; }
  passes::Machine machine() const override { return {.tile_bytes = base::tile_bytes()}; }

  backend::Executables compile(const passes::Schedule& schedule) const override {
    backend::Executables steps;
    for (const passes::Step& step : schedule.steps) {
      base::poll_interrupt();
      steps.push_back(compile_step(step, isa_));
    }
    return steps;
  }

  std::string code_of(const passes::Launch& launch) const override {
    return native::disassemble(launch.kernel, isa_);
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
  static constexpr std::array backends = {CpuBackend(ir::Isa::portable), CpuBackend(ir::Isa::neon),
                                          CpuBackend(ir::Isa::avx2), CpuBackend(ir::Isa::avx512)};
  return backends[static_cast<int>(isa)];
}

}  // namespace jacana::cpu
