#pragma once

#include "jit/schedule/schedule.hpp"

namespace jacana::passes {

/// Runs every pass. `with_notes` fills in `Schedule::notes`.
Schedule make_schedule(const ir::Graph& graph, const FusionOptions& options, bool with_notes = false);

/// In the order in which they run.
std::vector<std::string_view> pass_names();

/// What the pipeline holds after the pass of this name, as text.
std::string dump_after(std::string_view name, const ir::Graph& graph, const FusionOptions& options);

}  // namespace jacana::passes
