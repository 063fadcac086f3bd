#pragma once

#include "jit/lazy/value.hpp"

namespace jacana::lazy {

/// Makes the values ready: on a GPU, queues their work. If it throws, each is ready or as it was.
void evaluate(ir::Values values);

/// Remembers those of these new values that are summaries. Once this thread has many unread ones, which
/// together keep much data alive, it evaluates them.
void note_summaries(const ir::Values& values);

/// A value that is ready, in this device's memory: itself if it is there already.
ir::Value copied_to(const ir::Value& value, ir::Device device);

/// What `evaluate` would do. `show` is "graph", "kernels", "asm", "cuda", "ptx", "dot" or the name of a pass.
std::string explain(const ir::Values& values, std::string_view show);

}  // namespace jacana::lazy
