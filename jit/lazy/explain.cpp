#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "jacana/error.hpp"
#include "jit/base/ieee_mode.hpp"
#include "jit/base/settings.hpp"
#include "jit/cuda/nvrtc.hpp"
#include "jit/exec/program.hpp"
#include "jit/lazy/capture.hpp"
#include "jit/lazy/evaluate.hpp"
#include "jit/lazy/notes.hpp"
#include "jit/schedule/pipeline.hpp"
#include "jit/schedule/schedule_text.hpp"

namespace jacana::lazy {
namespace {

std::string code_listing(const ir::Graph& graph, ir::Device device, bool as_ptx) {
  const auto target = exec::Target::current(device);
  return listing(passes::make_schedule(graph, target.options()), [&](const passes::Launch& launch) {
    const std::string code = target.backend->code_of(launch);
    return as_ptx ? cuda::build(code, {.portable = true}) : code;
  });
}

}  // namespace

std::string explain(const ir::Values& values, std::string_view show) {
  const ir::Capture capture(values, {});
  const ir::Graph graph = capture.graph();
  const passes::FusionOptions options = exec::Target::current(capture.device()).options();
  const std::vector<std::string_view> pass_names = passes::pass_names();
  const base::IeeeMode mode;
  if (show == "graph") return to_string(graph);
  if (show == "dot") return to_dot(graph);
  if (std::ranges::count(pass_names, show) > 0) return dump_after(show, graph, options);
  if (show == "kernels") {
    return notes_behind(values) +
           listing(make_schedule(graph, options, true),
                   [](const passes::Launch& launch) { return to_string(launch.kernel); });
  }
  if (show == "cuda" || show == "ptx") return code_listing(graph, ir::Device::first_gpu, show == "ptx");
  if (show != "asm") {
    throw ValueError(
        fmt::format("explain: show is '{}'. Choose graph, kernels, asm, cuda, ptx or dot, or a pass: {}.",
                    show, fmt::join(pass_names, ", ")));
  }
  if (base::isa() == ir::Isa::portable) {
    throw ValueError(
        "explain: the portable path has no machine code. Use show='kernels', or change config.isa.");
  }
  return code_listing(graph, ir::Device::cpu, false);
}

}  // namespace jacana::lazy
