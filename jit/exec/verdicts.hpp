#pragma once

#include "jit/exec/program.hpp"

namespace jacana::exec {

using Verdicts = decltype(passes::Schedule::verdicts);

/// Throws `IndexError` for the first that found an index out of range.
void check_verdicts(const Verdicts& verdicts, void* const* slots, ir::Device device);

/// Makes each action that has an effect check the verdicts reached before it. Otherwise a rank would send the
/// others what it computed from a bad index, and raise only when they had used it.
void check_before_effects(const Verdicts& verdicts, const std::vector<passes::Step>& steps,
                          std::vector<Action>& actions, ir::Device device);

}  // namespace jacana::exec
