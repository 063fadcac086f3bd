#include "jit/schedule/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/analysis/contraction.hpp"
#include "jit/schedule/lowering.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// A launch can be interrupted between pieces of its parallel loop, but not between steps.
std::int64_t steps_between_polls(const Launch& launch, std::int64_t length) {
  constexpr double longest_cycles = 1e8;
  const std::int64_t pieces = (launch.parallel_extent + launch.alignment - 1) / launch.alignment;
  const double cycles = launch.cycles / static_cast<double>(std::max<std::int64_t>(pieces, 1));
  if (cycles <= longest_cycles) return length;
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(length) * longest_cycles / cycles));
}

/// So many steps of a loop as one kernel.
Schedule stretch_of(Loop loop, std::int64_t steps, ProcedureStep step) {
  loop.length = steps;
  const auto inputs = static_cast<int>(step.inputs.size());
  std::iota(step.inputs.begin(), step.inputs.end(), 0);
  std::iota(step.results.begin(), step.results.end(), inputs);
  return {{lower_loop(loop, step).value()},
          std::vector<Slot>(inputs + step.results.size()),
          inputs,
          step.results};
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Fusion& fusion, const FusionOptions& options)
      : options_(options), graph_(graph), fusion_(fusion), places_(graph.size()) {}

  Schedule run(bool with_notes) {
    assign_slots();
    for (const Group* group : in_running_order(fusion_)) schedule_.steps.push_back(step_of(*group));
    if (with_notes) write_notes();
    for (const NodeId output : graph_.outputs) schedule_.outputs.push_back(places_[output].slot);
    for (const IndexCheck& found : graph_.index_checks) {
      schedule_.index_checks.emplace_back(places_[found.node].slot, found.check);
    }
    return std::move(schedule_);
  }

 private:
  SlotId add_slot(const TensorType& type) {
    schedule_.slots.push_back({type.bytes()});
    return static_cast<SlotId>(schedule_.slots.size()) - 1;
  }

  void assign_slots() {
    schedule_.parameter_count = graph_.parameter_count;
    schedule_.slots.resize(graph_.parameter_count);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      SlotId& slot = places_[id].slot;
      if (const auto* parameter = node.as<Parameter>()) {
        slot = parameter->position;
        schedule_.slots[slot].bytes = node.type.bytes();
      } else if (fusion_.storage[id] != id) {
        slot = fusion_.storage[id] < 0 ? -1 : places_[fusion_.storage[id]].slot;
      } else if (const auto* procedure = node.as<Procedure>()) {
        slot = static_cast<SlotId>(schedule_.slots.size());
        for (const TensorType& type : procedure->results) add_slot(type);
      } else if (const auto* result = node.as<Result>()) {
        slot = places_[node.inputs[0]].slot + result->position;
      } else {
        slot = add_slot(node.type);
      }
    }
  }

  void write_notes() {
    schedule_.notes.resize(schedule_.slots.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (fusion_.storage[id] != id || node.is<Parameter, Procedure, Result>()) continue;
      schedule_.notes[places_[id].slot] =
          to_string(node.type) + " " + name_of(node.operation) + ": " + std::string(fusion_.reasons[id]);
    }
  }

  Step step_of(const Group& group) const {
    if (group.procedure < 0) return lower_group(graph_, fusion_, group, places_);
    const Node& node = graph_[group.procedure];
    const SlotId slot = places_[group.procedure].slot;
    if (node.is<Contract>()) {
      const std::int64_t depth = graph_[node.inputs[0]].type.shape.back();
      return with_pieces({node.type, depth, operand(node.inputs[0]), operand(node.inputs[1]), slot,
                          node.as<Contract>()->derivative});
    }
    ProcedureStep step{*node.as<Procedure>()};
    for (const NodeId input : node.inputs) {
      step.inputs.push_back(places_[input].slot);
      step.input_bytes.push_back(graph_[input].type.bytes());
    }
    for (int i = 0; i < std::ssize(step.procedure.results); ++i) step.results.push_back(slot + i);
    if (const auto* loop = std::get_if<Loop>(&step.procedure.kind); loop != nullptr && options_.inlining) {
      if (std::optional<Launch> launch = lower_loop(*loop, step)) {
        const std::int64_t stretch =
            options_.machine.blocks_host ? steps_between_polls(*launch, loop->length) : loop->length;
        if (stretch == loop->length) return std::move(*launch);
        // The rest is never 0 steps, which would be repeated for ever.
        step.bodies = {stretch_of(*loop, stretch, step),
                       stretch_of(*loop, ((loop->length - 1) % stretch) + 1, step)};
        step.stretch = stretch;
      }
    }
    step.host_fallback =
        !options_.machine.shares_host_memory && std::holds_alternative<Call>(step.procedure.kind);
    return step;
  }

  StridedOperand operand(NodeId id) const {
    Strided matrices = strided(graph_, id);
    if (!options_.machine.strided_products && !blas_layout(matrices)) matrices = strided(graph_, id, true);
    return {places_[matrices.source].slot, matrices.offset, std::move(matrices.strides)};
  }

  const FusionOptions& options_;
  const Graph& graph_;
  const Fusion& fusion_;
  std::vector<Place> places_;
  Schedule schedule_;
};

}  // namespace

const std::vector<SlotUse>& buffers_of(const Band::Member& member) {
  return std::visit([](const auto& step) -> const std::vector<SlotUse>& { return step.buffers; }, member);
}

std::vector<SlotUse> slots_of(const Step& step) {
  std::vector<SlotUse> uses;
  std::visit(Overloaded{
                 [&](const Launch& launch) { uses = launch.buffers; },
                 [&](const Band& band) {
                   for (const Band::Member& member : band.members)
                     uses.insert(uses.end(), buffers_of(member).begin(), buffers_of(member).end());
                   for (const Band::Scratch& own : band.scratch) {
                     std::erase_if(uses, [&](const SlotUse& use) { return use.slot == own.slot; });
                   }
                 },
                 [&](const ProductStep& product) { uses = product.buffers; },
                 [&](const ProcedureStep& procedure) {
                   for (const SlotId slot : procedure.inputs) uses.push_back({slot});
                   for (const SlotId slot : procedure.results) uses.push_back({slot, true});
                 },
             },
             step);
  return uses;
}

Schedule lower(const Graph& graph, const Fusion& fusion, const FusionOptions& options, bool with_notes) {
  return Scheduler(graph, fusion, options).run(with_notes);
}

}  // namespace jacana::passes
