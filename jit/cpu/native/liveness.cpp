#include "jit/cpu/native/liveness.hpp"

namespace jacana::native {

Liveness::Liveness(const Program& program) : after(program.steps.size()), ranges(program.virtuals.size()) {
  constexpr std::int32_t nowhere = -2;
  std::vector<std::int32_t> loops;           // The ends of the open loops, outermost first.
  std::vector<std::int32_t> regions = {-1};  // The ends of all open regions.
  // For a variable whose next mention is an assignment, the region of that.
  std::vector<std::int32_t> assigned_in(ranges.size(), nowhere);

  // The walk goes backwards, so `first_use` is the next use until it ends.
  const auto next_use = [&](Reg reg, std::int32_t position) {
    Range& range = ranges[reg.id];
    if (range.last != dead) return assigned_in[reg.id] == regions.back() ? dead : range.first_use;
    const std::int32_t definition = program.virtuals[reg.id].definition;
    const auto entered = [&](std::int32_t end) { return program.steps[end].immediate > definition; };
    const auto loop = std::ranges::find_if(loops, entered);
    range.last = loop == loops.end() ? position : *loop;
    range.first_use = loop == loops.end() ? dead : next_pass;
    range.next_expiring = after[range.last].first_expiring;
    after[range.last].first_expiring = reg.id;
    return range.first_use;
  };

  for (auto position = static_cast<std::int32_t>(program.steps.size()) - 1; position >= 0; --position) {
    const Step& step = program.steps[position];
    AfterStep& next = after[position];
    if (step.kind == Kind::loop_end) loops.push_back(position);
    if (step.kind == Kind::loop_begin) loops.pop_back();
    if (step.kind == Kind::loop_end || step.kind == Kind::rare_end) regions.push_back(position);
    if (step.kind == Kind::loop_begin || step.kind == Kind::rare_begin) regions.pop_back();
    if (step.result) {
      if (ranges[step.result.id].last == dead && !program.virtuals[step.result.id].is_variable) continue;
      next.result = next_use(step.result, position);
      ranges[step.result.id].first_use = position;
      assigned_in[step.result.id] = regions.back();
    }
    next.needed = true;
    const auto inputs = step.inputs();
    for (int i = 0; i < Step::input_count; ++i) {
      if (inputs[i]) next.inputs[i] = next_use(inputs[i], position);
    }
    for (const Reg input : inputs) {
      ranges[input.id].first_use = position;
      assigned_in[input.id] = nowhere;
    }
  }
}

}  // namespace jacana::native
