#pragma once

#include "jit/cuda/gpu.hpp"
#include "jit/source/mapping.hpp"

namespace jacana::cuda {

/// A kernel that has been compiled and loaded on one device. Immutable, so threads may share it.
class LoadedKernel {
 public:
  LoadedKernel(const Gpu& gpu, const ir::Kernel& kernel, const Mapping& mapping);

  /// Queues it. `arguments` is as `arguments_of` gives it, with the buffers filled in.
  void launch(std::span<std::int64_t> arguments) const;

 private:
  const Gpu& gpu_;
  Mapping mapping_;
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
};

}  // namespace jacana::cuda
