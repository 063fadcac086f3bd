#pragma once

#include <cstdint>

#include "jit/base/isa.hpp"

/// Process-wide settings. They start from JACANA_THREADS, JACANA_MEMORY_LIMIT and JACANA_ISA.
/// A bad value, there or in a setter, throws `ValueError`.
namespace jacana::base {

int thread_count();
void set_thread_count(std::int64_t count);

std::int64_t memory_limit();
void set_memory_limit(std::int64_t bytes);

ir::Isa isa();
void set_isa(std::string_view name);

/// Off, every node is stored and has a kernel of its own. For checking the fusion pass.
bool fusion_enabled();
void set_fusion_enabled(bool enabled);

/// What a tile of a tiled loop should touch. By default it fits in a core's own cache; tests make it tiny.
std::int64_t tile_bytes();
void set_tile_bytes(std::int64_t bytes);

/// On, each new buffer lies between pages that cannot be touched, hard against one of them.
/// For checking generated code, which sanitisers do not see.
bool guard_pages_enabled();
void set_guard_pages_enabled(bool enabled);

}  // namespace jacana::base
