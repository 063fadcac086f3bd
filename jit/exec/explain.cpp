#include <fmt/core.h>

#include "jacana/error.hpp"
#include "jit/exec/evaluate.hpp"
#include "jit/exec/program.hpp"
#include "jit/x86/backend.hpp"

namespace jacana::exec {
namespace {

std::vector<const ir::Graph*> bodies_of(const ir::Procedure& procedure) {
  using Graphs = std::vector<const ir::Graph*>;
  return std::visit(ir::Overloaded{
                        [](const ir::Loop& op) { return Graphs{op.body.get()}; },
                        [](const ir::While& op) { return Graphs{op.condition.get(), op.body.get()}; },
                        [](const ir::Branch& op) { return Graphs{op.if_true.get(), op.if_false.get()}; },
                        [](const ir::Call&) { return Graphs{}; },
                    },
                    procedure.kind);
}

std::string kernel_text(const passes::Launch& launch, Target target, bool as_assembly,
                        const std::string& number) {
  return fmt::format("kernel {}: {} instructions, {} buffers\n{}", number, launch.kernel.instructions.size(),
                     launch.buffers.size(),
                     as_assembly ? x86::disassemble(launch.kernel, target.isa) : to_string(launch.kernel));
}

std::string steps_text(const ir::Graph& graph, Target target, bool as_assembly, const std::string& prefix) {
  const passes::Schedule schedule =
      passes::make_schedule(graph, {.inlining = target.fusion}, target.tile_bytes);
  if (schedule.steps.empty()) return "nothing to run: the result is in memory\n";
  std::string text;
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    const std::string number = prefix + std::to_string(i + 1);
    if (const auto* launch = std::get_if<passes::Launch>(&schedule.steps[i])) {
      text += kernel_text(*launch, target, as_assembly, number);
    } else if (const auto* band = std::get_if<passes::Band>(&schedule.steps[i])) {
      text +=
          fmt::format("band {}: {} tiles, {} bytes of scratch\n", number, band->tiles, band->scratch_bytes);
      for (std::size_t k = 0; k < band->launches.size(); ++k) {
        text += kernel_text(band->launches[k], target, as_assembly, fmt::format("{}.{}", number, k + 1));
      }
    } else if (const auto* product = std::get_if<passes::ProductStep>(&schedule.steps[i])) {
      text +=
          fmt::format("matrix product {}: {}, depth {}\n", number, to_string(product->type), product->depth);
    } else {
      const ir::Procedure& procedure = std::get<passes::ProcedureStep>(schedule.steps[i]).procedure;
      text += fmt::format("host step {}: {}\n", number, name_of(procedure));
      for (const ir::Graph* body : bodies_of(procedure))
        text += steps_text(*body, target, as_assembly, number + ".");
    }
  }
  return text;
}

}  // namespace

std::string explain(const ir::Values& values, std::string_view show) {
  const ir::Graph graph = ir::Capture(values, {}).graph();
  const Target target = Target::current();
  if (show == "graph") return to_string(graph);
  if (show == "dot") return to_dot(graph);
  if (show != "kernels" && show != "asm") {
    throw ValueError(fmt::format("explain: show is '{}'. Choose graph, kernels, asm or dot.", show));
  }
  if (show == "asm" && target.isa == ir::Isa::portable) {
    throw ValueError(
        "explain: the portable path has no machine code. Use show='kernels', or change config.isa.");
  }
  return steps_text(graph, target, show == "asm", "");
}

}  // namespace jacana::exec
