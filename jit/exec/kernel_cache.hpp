#pragma once

#include <memory>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/device.hpp"
#include "jit/ir/kernel.hpp"

namespace jacana::cuda {
class LoadedKernel;
struct Mapping;
}  // namespace jacana::cuda

namespace jacana::exec {

/// Compiles a kernel, unless an equal one has been compiled lately.
std::shared_ptr<const ir::CompiledKernel> compiled(const ir::Kernel& kernel, ir::Isa isa);
std::shared_ptr<const cuda::LoadedKernel> compiled(const ir::Kernel& kernel, const cuda::Mapping& mapping,
                                                   ir::Device gpu);

}  // namespace jacana::exec
