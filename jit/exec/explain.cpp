#include <fmt/core.h>

#include <set>

#include "jacana/error.hpp"
#include "jit/cuda/nvrtc.hpp"
#include "jit/cuda/source.hpp"
#include "jit/exec/evaluate.hpp"
#include "jit/exec/notes.hpp"
#include "jit/exec/program.hpp"
#include "jit/ir/capture.hpp"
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

std::string code_of(const passes::Launch& launch, Target target, std::string_view show) {
  if (show == "kernels") return to_string(launch.kernel);
  if (show == "asm") return x86::disassemble(launch.kernel, target.isa);
  std::string source = cuda::source_of(launch.kernel, cuda::mapping_of(launch));
  return show == "cuda" ? source : cuda::build(source, {.portable = true});
}

std::string step_text(const passes::Launch& launch, Target target, std::string_view show,
                      const std::string& number) {
  return fmt::format("kernel {}: {} instructions, {} buffers\n{}", number, launch.kernel.instructions.size(),
                     launch.buffers.size(), code_of(launch, target, show));
}

std::string step_text(const passes::ProductStep& product, Target /*target*/, std::string_view /*show*/,
                      const std::string& number) {
  return fmt::format("matrix product {}: {}, depth {}\n", number, to_string(product.type), product.depth);
}

std::string steps_text(const ir::Graph& graph, Target target, std::string_view show,
                       const std::string& prefix) {
  const passes::Schedule schedule = target.schedule(graph, true);
  const auto stores = [&](const passes::Step& step) {
    std::set<passes::SlotId> written;
    std::string lines;
    for (const passes::SlotUse& use : slots_of(step)) {
      if (show != "kernels" || !use.written || schedule.notes[use.slot].empty()) continue;
      if (written.insert(use.slot).second) lines += "  stores " + schedule.notes[use.slot] + '\n';
    }
    return lines;
  };
  if (schedule.steps.empty()) return "nothing to run: the result is in memory\n";
  std::string text;
  for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
    const std::string number = prefix + std::to_string(i + 1);
    if (const auto* launch = std::get_if<passes::Launch>(&schedule.steps[i])) {
      text += step_text(*launch, target, show, number);
    } else if (const auto* band = std::get_if<passes::Band>(&schedule.steps[i])) {
      text +=
          fmt::format("band {}: {} tiles, {} bytes of scratch\n", number, band->tiles, band->scratch_bytes);
      for (std::size_t k = 0; k < band->members.size(); ++k) {
        const std::string own = fmt::format("{}.{}", number, k + 1);
        text += std::visit([&](const auto& step) { return step_text(step, target, show, own); },
                           band->members[k]);
      }
    } else if (const auto* product = std::get_if<passes::ProductStep>(&schedule.steps[i])) {
      text += step_text(*product, target, show, number);
    } else {
      const ir::Procedure& procedure = std::get<passes::ProcedureStep>(schedule.steps[i]).procedure;
      const bool falls_back = is_gpu(target.device) && std::holds_alternative<ir::Call>(procedure.kind);
      text += fmt::format("host step {}: {}{}\n", number, name_of(procedure),
                          falls_back ? " (host fallback: its operands are copied from the GPU)" : "");
      for (const ir::Graph* body : bodies_of(procedure))
        text += steps_text(*body, target, show, number + ".");
    }
    text += stores(schedule.steps[i]);
  }
  return text;
}

}  // namespace

std::string explain(const ir::Values& values, std::string_view show) {
  const ir::Capture capture(values, {});
  const ir::Graph graph = capture.graph();
  Target target = Target::current(show == "asm" ? ir::Device::cpu : capture.device());
  if (show == "graph") return to_string(graph);
  if (show == "dot") return to_dot(graph);
  if (show == "cuda" || show == "ptx") {
    target.device = ir::Device::first_gpu;
  } else if (show != "kernels" && show != "asm") {
    throw ValueError(
        fmt::format("explain: show is '{}'. Choose graph, kernels, asm, cuda, ptx or dot.", show));
  }
  if (show == "asm" && target.isa == ir::Isa::portable) {
    throw ValueError(
        "explain: the portable path has no machine code. Use show='kernels', or change config.isa.");
  }
  return (show == "kernels" ? notes_behind(values) : "") + steps_text(graph, target, show, "");
}

}  // namespace jacana::exec
