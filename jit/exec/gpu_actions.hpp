#pragma once

#include "jit/exec/program.hpp"

namespace jacana::exec {

/// One for each step. The kernels are compiled side by side.
std::vector<Action> make_gpu_actions(const std::vector<passes::Step>& steps, Target target);

/// A program's inputs, all on its GPU. Small ones from the host, such as a learning rate, travel together.
std::vector<ir::Buffer> gathered_on(ir::Device gpu, std::span<const ir::Buffer> inputs,
                                    const std::vector<ir::Device>& devices, const passes::Schedule& schedule);

}  // namespace jacana::exec
