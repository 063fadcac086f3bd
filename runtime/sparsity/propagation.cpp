#include "runtime/sparsity/propagation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "jacana/creation.hpp"
#include "jit/lazy/evaluate.hpp"
#include "runtime/core/tensor_data.hpp"
#include "runtime/primitives/batching.hpp"

namespace jacana::sparse {
namespace {

using namespace trace;

bool is_reached(const Fact& fact) { return fact.sets != nullptr; }
bool is_known(const Fact& fact) { return fact.known != nullptr; }

/// For a node that no column reaches. Its value is a formula, computed only if a rule asks for it.
Fact fact_without_sets(const ir::Node& node, const Facts& inputs) {
  Fact fact{.traced = std::ranges::any_of(inputs, &Fact::traced)};
  if (node.is<ir::Procedure>() || (inputs.empty() && is_inexact(node.type.dtype))) return fact;
  ir::Values values;
  for (const Fact& input : inputs) {
    if (!input.known || (is_inexact(input.known->dtype()) && !node.is<ir::View, ir::Reshape>())) return fact;
    values.push_back(input.known);
  }
  // A position out of range is for the real evaluation to report: this may be a branch that it will not take.
  fact.known = node.is<ir::Check>() ? values[0] : ir::make(node.operation, node.type, std::move(values));
  if (fact.known->overdue()) lazy::evaluate({fact.known});
  return fact;
}

Fact slice_of(const Fact& sequence, std::int64_t position, std::int64_t length) {
  Fact fact{.traced = sequence.traced};
  if (sequence.sets) {
    const std::size_t size = sequence.sets->size() / length;
    fact = fact_of(part(*sequence.sets, position * size, (position + 1) * size));
  }
  if (sequence.known) {
    // A copy, since a view would be compiled anew for each position.
    const Tensor whole = tensor_of(sequence.known);
    const TensorType type = member_type(whole);
    const std::byte* first = static_cast<const std::byte*>(whole.data()) + (position * type.bytes());
    fact.known = value_of(copy_from(first, type.shape, type.dtype));
  }
  return fact;
}

class Propagation {
 public:
  Propagation(std::string_view operation, IndexSets& sets) : operation_(operation), sets_(sets) {}

  Facts run(const ir::Graph& graph, const Facts& parameters) {
    return interpret(graph, parameters, [&](const ir::Node& node, const Facts& inputs) {
      return node.is<ir::Result>() ? inputs : through(graph, node, inputs);
    });
  }

 private:
  Facts through(const ir::Graph& graph, const ir::Node& node, const Facts& inputs) {
    const auto* procedure = node.as<ir::Procedure>();
    if (std::ranges::none_of(inputs, is_reached))
      return Facts(procedure ? procedure->results.size() : 1, fact_without_sets(node, inputs));
    if (std::ranges::any_of(inputs, is_known)) ++uses_of_values_;
    if (procedure) {
      return std::visit([&](const auto& kind) { return this->through(kind, procedure->results, inputs); },
                        procedure->kind);
    }
    if (node.is<ir::Gather, ir::Scatter>() && inputs[1].traced) {
      throw ValueError(fmt::format(
          "{}: the pattern depends on indices that are traced, so it could change from call to call. Under "
          "jit, vmap or scan they must be constants: close over them, or call it outside.",
          operation_));
    }
    if (node.is<ir::Gather>() && !is_reached(inputs[0])) {
      throw TypeError(
          fmt::format("{}: a derivative rule computes indices from a tangent. A custom rule must be linear "
                      "in its tangents.",
                      operation_));
    }
    return {reach_through(graph, node, inputs, sets_)};
  }

  Facts through(const ir::Call& call, const Types& results, const Facts& inputs) {
    return reach_through(*call.routine, results, inputs, sets_);
  }

  Facts through(const ir::Branch& branch, const Types& /*results*/, const Facts& inputs) {
    const Facts operands = tail(inputs, 1);
    if (inputs[0].known)
      return run(tensor_of(inputs[0].known).item<bool>() ? *branch.if_true : *branch.if_false, operands);
    return either(run(*branch.if_true, operands), run(*branch.if_false, operands));
  }

  Facts through(const ir::While& loop, const Types& results, const Facts& inputs) {
    constexpr int most_steps = 64;
    const Facts constants = tail(inputs, results.size());
    Facts carries = head(inputs, results.size());
    for (Fact& carry : carries) carry = {carry.sets};
    for (int step = 1;; ++step) {
      Facts next = either(carries, run(*loop.body, joined(carries, constants)));
      if (are_equal(next, carries)) return next;
      carries = std::move(next);
      if (step < most_steps) continue;
      // What spreads this far would take as many steps as there are columns to settle.
      for (Fact& carry : carries) {
        if (carry.sets) carry = fact_of(SetIds(carry.sets->size(), sets_.united(*carry.sets)));
      }
    }
  }

  Facts through(const ir::Loop& loop, const Types& results, const Facts& inputs) {
    Facts carries = head(inputs, loop.carries);
    const Facts sequences = part(inputs, loop.carries, loop.carries + loop.sequences);
    const Facts constants = tail(inputs, loop.carries + loop.sequences);
    std::vector<SetIds> stacks(results.size() - loop.carries);
    Facts outputs;
    bool settled = false;
    for (std::int64_t step = 0; step < loop.length; ++step) {
      const std::int64_t position = loop.reverse ? loop.length - 1 - step : step;
      if (!settled) {
        Facts operands = carries;
        for (const Fact& sequence : sequences) operands.push_back(slice_of(sequence, position, loop.length));
        const std::int64_t earlier_uses = uses_of_values_;
        outputs = run(*loop.body, joined(operands, constants));
        const bool steps_differ = std::ranges::any_of(sequences, is_reached) ||
                                  (uses_of_values_ > earlier_uses && std::ranges::any_of(operands, is_known));
        Facts next = head(outputs, loop.carries);
        settled = !steps_differ && std::has_single_bit(step + std::uint64_t{1}) && are_equal(next, carries);
        carries = std::move(next);
      }
      for (std::size_t i = 0; i < stacks.size(); ++i) {
        const auto& slice = outputs[loop.carries + i].sets;
        if (!slice) continue;
        stacks[i].resize(slice->size() * loop.length);
        std::ranges::copy(*slice, stacks[i].begin() + (position * std::ssize(*slice)));
      }
    }
    // A loop that has settled stops early, so its carries have the values of some earlier step.
    for (Fact& carry : carries) carry.known = settled ? nullptr : carry.known;
    for (SetIds& stack : stacks) carries.push_back(stack.empty() ? Fact{} : fact_of(std::move(stack)));
    return carries;
  }

  Facts either(const Facts& a, const Facts& b) {
    Facts facts;
    for (std::size_t i = 0; i < a.size(); ++i) {
      facts.push_back({a[i].sets ? a[i].sets : b[i].sets});
      if (!a[i].sets || !b[i].sets) continue;
      SetIds both = *a[i].sets;
      for (std::int64_t at = 0; at < std::ssize(both); ++at) both[at] = sets_.united(both[at], b[i][at]);
      facts[i] = fact_of(std::move(both));
    }
    return facts;
  }

  bool are_equal(const Facts& a, const Facts& b) {
    return std::ranges::equal(a, b, [&](const Fact& left, const Fact& right) {
      return left.sets && right.sets ? sets_.are_equal(*left.sets, *right.sets) : left.sets == right.sets;
    });
  }

  std::string_view operation_;
  IndexSets& sets_;
  /// How many rules have had a known value to go by.
  std::int64_t uses_of_values_ = 0;
};

}  // namespace

Facts propagate(std::string_view operation, const ir::Graph& graph, const Facts& parameters,
                IndexSets& sets) {
  return Propagation(operation, sets).run(graph, parameters);
}

}  // namespace jacana::sparse
