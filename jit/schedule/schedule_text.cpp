#include "jit/schedule/schedule_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace jacana::passes {
namespace {

/// Nothing if there are no ids.
std::string line_of(std::string_view label, std::string_view mark, const std::set<int>& ids) {
  if (ids.empty()) return "";
  return fmt::format("  {} {}{}\n", label, mark, fmt::join(ids, ", " + std::string(mark)));
}

struct StepPrinter {
  std::function<std::string(const Launch&)> code_of;
  /// The lines that follow a step.
  std::string (*details)(const Schedule& schedule, const Step& step);

  std::string text(const Launch& launch, const std::string& number) const {
    std::string lines = fmt::format("kernel {}: {} instructions, {} buffers", number,
                                    launch.kernel.instructions.size(), launch.buffers.size());
    lines += launch.local_bytes > 0 ? fmt::format(", {} bytes of local memory\n", launch.local_bytes) : "\n";
    for (const Callee& callee : launch.callees)
      lines += "  calls " + (callee.product ? text(*callee.product, number) : callee.routine->name() + '\n');
    return lines + code_of(launch);
  }

  static std::string text(const ProductStep& product, const std::string& number) {
    return fmt::format("matrix product {}: {}, depth {}\n", number, to_string(product.type), product.depth);
  }

  std::string text(const ProcedureStep& step, const std::string& number) const {
    std::string lines =
        fmt::format("host step {}: {}{}\n", number, name_of(step.procedure),
                    step.host_fallback ? " (host fallback: its operands are copied from the GPU)" : "");
    for (const Schedule& body : step.bodies) lines += text(body, number + ".");
    return lines;
  }

  std::string text(const Schedule& schedule, const std::string& prefix) const {
    if (schedule.steps.empty()) return "nothing to run: the result is in memory\n";
    std::string lines;
    for (std::size_t i = 0; i < schedule.steps.size(); ++i) {
      const std::string number = prefix + std::to_string(i + 1);
      lines += std::visit([&](const auto& step) { return text(step, number); }, schedule.steps[i]);
      lines += details(schedule, schedule.steps[i]);
    }
    return lines;
  }
};

std::string notes_of(const Schedule& schedule, const Step& step) {
  std::set<SlotId> written;
  std::string lines;
  for (const SlotUse& use : slots_of(step)) {
    if (!use.written || schedule.notes.empty() || schedule.notes[use.slot].empty()) continue;
    if (written.insert(use.slot).second) lines += "  stores " + schedule.notes[use.slot] + '\n';
  }
  return lines;
}

std::string uses_of(const Schedule& /*schedule*/, const Step& step) {
  std::set<SlotId> read;
  std::set<SlotId> written;
  for (const SlotUse& use : slots_of(step)) (use.written ? written : read).insert(use.slot);
  return line_of("reads", "slot ", read) + line_of("writes", "slot ", written);
}

}  // namespace

std::string to_string(const Fusion& fusion) {
  std::string text;
  int number = 0;
  for (const Group* group : in_running_order(fusion)) {
    if (group->procedure >= 0) {
      text += fmt::format("group {}: runs %{}\n", ++number, group->procedure);
      continue;
    }
    std::set<int> loaded;
    std::set<int> computed;
    std::set<int> stored;
    for (const InstanceId id : group->instances)
      (fusion.instances[id].loaded ? loaded : computed).insert(fusion.instances[id].node);
    for (const Write& write : group->writes) stored.insert(write.destination);
    text += fmt::format("group {}: loops ({})\n", ++number, fmt::join(group->nest.extents, ", "));
    text +=
        line_of("loads", "%", loaded) + line_of("computes", "%", computed) + line_of("stores", "%", stored);
  }
  return text;
}

std::string to_string(const Schedule& schedule) {
  std::string text = StepPrinter{[](const Launch&) { return ""; }, uses_of}.text(schedule, "");
  for (SlotId slot = 0; slot < std::ssize(schedule.slots); ++slot) {
    const auto [bytes, offset] = schedule.slots[slot];
    text += fmt::format("slot {}: {} bytes", slot, bytes);
    if (slot < schedule.parameter_count) text += ", a parameter";
    if (std::ranges::count(schedule.outputs, slot) > 0) text += ", an output";
    text += offset < 0 ? "\n" : fmt::format(", at {} in the arena\n", offset);
  }
  return text;
}

std::string listing(const Schedule& schedule, const std::function<std::string(const Launch&)>& code_of) {
  return StepPrinter{code_of, notes_of}.text(schedule, "");
}

}  // namespace jacana::passes
