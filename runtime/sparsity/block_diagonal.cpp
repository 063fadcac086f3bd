#include "runtime/sparsity/block_diagonal.hpp"

#include <algorithm>

#include "jit/lazy/capture.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/memberwise_routine.hpp"
#include "runtime/sparsity/propagation.hpp"

namespace jacana::sparse {
namespace {

using namespace trace;
using std::int64_t;

/// Element i of a tensor, in row-major order, depends on row `i / stride % rows` alone. Or one of these:
using Stride = int64_t;
using Strides = std::vector<Stride>;
constexpr Stride unreached = 0;
constexpr Stride unknown = -1;

Stride common(Stride a, Stride b) {
  if (a == unreached || b == unreached) return a + b;
  return a == b ? a : unknown;
}

/// Follows the axis of the rows through a graph, by shapes alone.
class AxisFollower {
 public:
  explicit AxisFollower(int64_t rows) : rows_(rows) {}

  Strides run(const ir::Graph& graph, const Strides& parameters) const {
    return interpret(graph, parameters, [&](const ir::Node& node, const Strides& x) {
      if (const auto* procedure = node.as<ir::Procedure>())
        return std::visit([&](const auto& kind) { return through(kind, graph, node, x); }, procedure->kind);
      return Strides{node.type.size() == 0 ? unreached : through(graph, node, x)};
    });
  }

 private:
  /// The axis that holds the rows, and their stride within it.
  struct Place {
    int axis = 0;
    int64_t step = 1;
  };

  std::optional<Place> place_of(Stride stride, const Shape& shape) const {
    int64_t inner = 1;
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; inner *= shape[axis--]) {
      if (stride % inner == 0 && shape[axis] % (stride / inner * rows_) == 0)
        return Place{axis, stride / inner};
    }
    return std::nullopt;
  }

  /// For an operation that acts along `axes`, and leaves the others as they are.
  Stride beside(const std::vector<int>& axes, Stride stride, const Shape& from, const Shape& to) const {
    if (stride <= 0) return stride;
    const std::optional<Place> place = place_of(stride, from);
    if (!place || std::ranges::count(axes, place->axis) > 0 || from[place->axis] != to[place->axis])
      return unknown;
    return place->step * ir::dense_strides(to)[place->axis];
  }

  /// The row read must follow one axis of the view, and no other.
  Stride viewed(const ir::IndexMap& map, Stride stride, const Shape& from, const Shape& to) const {
    const std::optional<Place> place = stride > 0 ? place_of(stride, from) : std::nullopt;
    if (!place || map.constant(place->axis) != 0) return stride > 0 ? unknown : stride;
    Stride result = unreached;
    for (int axis = 0; axis < std::ssize(to); ++axis) {
      const int64_t coefficient = to[axis] == 1 ? 0 : map.coefficient(place->axis, axis);
      if (coefficient == 0) continue;
      if (result != unreached || coefficient != 1 || to[axis] != from[place->axis]) return unknown;
      result = place->step * ir::dense_strides(to)[axis];
    }
    return result == unreached ? unknown : result;
  }

  Stride through(const ir::Graph& graph, const ir::Node& node, const Strides& x) const {
    Stride result = unreached;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Shape& from = graph[node.inputs[i]].type.shape;
      const auto along = [&](const std::vector<int>& axes) {
        return beside(axes, x[i], from, node.type.shape);
      };
      const auto of_kind = [&](const auto& op) {
        if constexpr (requires { op.axis; }) return along({op.axis});
        return x[i];
      };
      const ir::Overloaded rule{
          [&](const ir::View& op) { return viewed(op.map, x[i], from, node.type.shape); },
          [&](const ir::Reduce& op) { return along(op.axes); },
          [&](const ir::Contract& /*op*/) { return along({node.type.rank() - 1 - static_cast<int>(i)}); },
          of_kind};
      result = common(result, std::visit(rule, node.operation));
    }
    return result;
  }

  /// The body's outputs, once each carry has one stride at every step.
  Strides fixed_point(const ir::Graph& body, Strides inputs, std::size_t carries) const {
    while (true) {
      Strides outputs = run(body, inputs);
      for (std::size_t i = 0; i < carries; ++i) outputs[i] = common(inputs[i], outputs[i]);
      if (head(outputs, carries) == head(inputs, carries)) return outputs;
      std::copy_n(outputs.begin(), carries, inputs.begin());
    }
  }

  Strides through(const ir::Loop& loop, const ir::Graph& graph, const ir::Node& node, Strides x) const {
    for (int i = loop.carries; i < loop.carries + loop.sequences; ++i) {
      const Shape& shape = graph[node.inputs[i]].type.shape;
      x[i] = beside({0}, x[i], shape, shape);
    }
    return fixed_point(*loop.body, x, loop.carries);
  }

  Strides through(const ir::While& loop, const ir::Graph& /*graph*/, const ir::Node& /*node*/,
                  const Strides& x) const {
    return fixed_point(*loop.body, x, loop.body->outputs.size());
  }

  Strides through(const ir::Branch& branch, const ir::Graph& /*graph*/, const ir::Node& /*node*/,
                  const Strides& x) const {
    Strides results = run(*branch.if_true, tail(x, 1));
    std::ranges::transform(results, run(*branch.if_false, tail(x, 1)), results.begin(), common);
    return results;
  }

  Strides through(const ir::Call& call, const ir::Graph& graph, const ir::Node& node,
                  const Strides& x) const {
    const auto* memberwise = dynamic_cast<const ops::MemberwiseRoutine*>(call.routine.get());
    const int64_t members = memberwise ? std::max<int64_t>(memberwise->members(), 1) : 1;
    // Counted in members.
    Stride stride = unreached;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const int64_t size = graph[node.inputs[i]].type.size() / members;
      if (x[i] != unreached) stride = common(stride, x[i] > 0 && x[i] % size == 0 ? x[i] / size : unknown);
    }
    Strides results;
    for (const TensorType& type : node.as<ir::Procedure>()->results)
      results.push_back(stride > 0 ? stride * (type.size() / members) : stride);
    return results;
  }

  int64_t rows_;
};

/// Follows each element, and so sees through indices, and through loops over the rows. It is far slower.
bool elements_stay_in_rows(const ir::Graph& graph, const Program& map, std::size_t seeds, int64_t rows) {
  const auto own_rows = [&](int64_t size) {
    SetIds sets(size);
    for (int64_t i = 0; i < size; ++i) sets[i] = static_cast<SetId>(1 + (i / (size / rows)));
    return sets;
  };
  Facts facts(graph.parameter_count);
  // What a branch computes from constants may fail, so it must not be evaluated.
  const bool may_read = !in_conditional();
  for (std::size_t i = 0; i < map.inputs.size(); ++i) {
    const Tensor& input = map.inputs[i];
    if (i < seeds) facts[i] = fact_of(own_rows(input.size()));
    if (may_read && !input.is_traced() && !is_inexact(input.dtype())) facts[i].known = value_of(input);
  }
  const Pause pause;
  // With no room, the first union of two rows ends the search.
  IndexSets sets(static_cast<std::int32_t>(rows), 0);
  try {
    const Facts outputs = propagate("batch_jacobian", graph, facts, sets);
    const auto is_own = [](SetId found, SetId own) { return found == 0 || found == own; };
    return std::ranges::all_of(outputs, [&](const Fact& output) {
      return !output.sets || std::ranges::equal(*output.sets, own_rows(std::ssize(*output.sets)), is_own);
    });
  } catch (const IndexSets::Full&) {
    return false;
  }
}

}  // namespace

bool is_block_diagonal(const Program& linear) {
  if (std::ranges::none_of(linear.outputs, &Tensor::defined)) return true;
  const int64_t rows = linear.inputs[0].shape()[0];
  if (rows <= 1) return true;
  if (has_effect(linear)) return false;
  Program map = autodiff::runs_forward(linear) ? linear : autodiff::transposed(linear);
  if (has_effect(map)) return false;
  std::erase_if(map.outputs, [](const Tensor& output) { return !output.defined(); });

  Strides strides;
  for (const Tensor& seed : map.inputs) strides.push_back(seed.size() / rows);
  const std::size_t seeds = strides.size();
  lift_captures(map);
  const ir::Values parameters = parameters_like(map.inputs);
  const ir::Graph graph = ir::Capture(lower(map, parameters), parameters).graph();
  strides.resize(graph.parameter_count);

  const auto is_first_axis = [&](Stride stride, const Tensor& output) {
    return stride == unreached || stride == output.size() / rows;
  };
  return std::ranges::equal(AxisFollower(rows).run(graph, strides), map.outputs, is_first_axis) ||
         elements_stay_in_rows(graph, map, seeds, rows);
}

}  // namespace jacana::sparse
