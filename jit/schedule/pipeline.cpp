#include "jit/schedule/pipeline.hpp"

#include <array>
#include <stdexcept>

#include "jit/rewrite/parallelize.hpp"
#include "jit/rewrite/simplify.hpp"
#include "jit/schedule/schedule_text.hpp"
#include "jit/structure/elementwise_loops.hpp"
#include "jit/structure/structure.hpp"

namespace jacana::passes {
namespace {

/// What the passes hand on to each other.
struct Compilation {
  const ir::Graph& source;
  const FusionOptions& options;
  bool with_notes = false;
  std::optional<ir::Graph> rewritten;
  Fusion fusion;
  Schedule schedule;

  const ir::Graph& graph() const { return rewritten ? *rewritten : source; }
  /// Nothing stands for the graph as it is.
  void replace(std::optional<ir::Graph> next) {
    if (next) rewritten = std::move(next);
  }
};

/// What a pass changes.
enum class Stage : std::uint8_t { graph, fusion, schedule };

struct Pass {
  std::string_view name;
  Stage stage;
  void (*run)(Compilation&);
};

void schedule_bodies(Compilation& c) {
  for (Step& step : c.schedule.steps) {
    auto* host = std::get_if<ProcedureStep>(&step);
    if (host == nullptr || host->stretch > 0) continue;
    for (const ir::Graph* body : bodies_of(host->procedure))
      host->bodies.push_back(make_schedule(*body, c.options, c.with_notes));
  }
}

// clang-format off
constexpr auto pipeline = std::to_array<Pass>({
    {"batch_loops", Stage::graph, [](Compilation& c) { c.replace(batch_loops(c.graph())); }},
    {"structure", Stage::graph, [](Compilation& c) { c.replace(with_structure(c.graph())); }},
    {"parallelize", Stage::graph, [](Compilation& c) {
       if (c.options.machine.needs_many_threads) c.replace(parallelize(c.graph()));
     }},
    {"simplify", Stage::graph, [](Compilation& c) { c.replace(simplify(c.graph())); }},
    {"fuse", Stage::fusion, [](Compilation& c) { c.fusion = fuse(c.graph(), c.options); }},
    {"lower", Stage::schedule, [](Compilation& c) {
       c.schedule = lower(c.graph(), c.fusion, c.options, c.with_notes);
       schedule_bodies(c);
     }},
    {"tile", Stage::schedule, [](Compilation& c) {
       const std::int64_t bytes = c.options.machine.tile_bytes;
       if (c.options.inlining && bytes > 0) form_bands(c.schedule, bytes);
     }},
    {"plan_memory", Stage::schedule, [](Compilation& c) { plan_memory(c.schedule); }},
});
// clang-format on

}  // namespace

Schedule make_schedule(const ir::Graph& graph, const FusionOptions& options, bool with_notes) {
  Compilation c{graph, options, with_notes};
  for (const Pass& pass : pipeline) pass.run(c);
  return std::move(c.schedule);
}

ir::Graph optimized(const ir::Graph& graph, const FusionOptions& options) {
  Compilation c{graph, options};
  for (const Pass& pass : pipeline) {
    if (pass.stage == Stage::graph) pass.run(c);
  }
  return std::move(c.rewritten).value();
}

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : pipeline) names.push_back(pass.name);
  return names;
}

std::string dump_after(std::string_view name, const ir::Graph& graph, const FusionOptions& options) {
  Compilation c{graph, options};
  for (const Pass& pass : pipeline) {
    pass.run(c);
    if (pass.name != name) continue;
    if (pass.stage == Stage::graph) return to_string(c.graph());
    return pass.stage == Stage::fusion ? to_string(c.fusion) : to_string(c.schedule);
  }
  throw std::invalid_argument("there is no such pass");
}

}  // namespace jacana::passes
