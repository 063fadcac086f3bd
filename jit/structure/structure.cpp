#include "jit/structure/structure.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "jit/analysis/layout.hpp"
#include "jit/structure/diagonal_rules.hpp"
#include "jit/structure/factors.hpp"
#include "jit/structure/gramians.hpp"
#include "jit/structure/loop_factors.hpp"
#include "jit/structure/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// A short diagonal folds by itself once it is unrolled, unless it meets a large matrix product.
std::int64_t shortest_diagonal(const Graph& graph) {
  const auto is_large_product = [&](const Node& node) {
    if (!node.is<Contract>()) return false;
    const Shape& shape = node.type.shape;
    const std::int64_t depth = graph[node.inputs[0]].type.shape.back();
    return std::ranges::count_if(std::array{shape[shape.size() - 2], depth, shape.back()},
                                 [](std::int64_t extent) { return extent > longest_short_axis; }) >= 2;
  };
  return std::ranges::any_of(graph.nodes, is_large_product) ? 2 : longest_short_axis + 1;
}

/// The constraints of a slice along the first axis, or of a stack of such slices.
Constraints shifted(Constraints constraints, int by) {
  for (Constraint& constraint : constraints) {
    constraint.row.axis += by;
    constraint.column.axis += by;
  }
  return constraints;
}

/// Whether the axes of all constraints have the same extents in this shape.
bool has_room_for(const Shape& shape, const Diagonal& x) {
  const auto agrees = [&](int axis) { return axis < std::ssize(shape) && shape[axis] == x.shape[axis]; };
  return std::ranges::all_of(x.constraints, [&](const Constraint& constraint) {
    return agrees(constraint.row.axis) && agrees(constraint.column.axis);
  });
}

class DiagonalRewriter {
 public:
  /// The source's parameters may be `given` as diagonals. The new graph takes their compact forms.
  DiagonalRewriter(const Graph& source, std::int64_t shortest, std::span<const Diagonal> given = {},
                   int depth = 0)
      : source_(source),
        shortest_(shortest),
        given_(given),
        depth_(depth),
        is_formed_(formed_jacobians(source)) {
    for (const Node& node : source_.nodes) results_.push_back(rewrite(node));
  }

  const Diagonal& output(std::size_t position) const { return results_[source_.outputs[position]]; }

  /// Its first outputs keep these constraints, and the others are whole.
  GraphBuilder& finish(const std::vector<Constraints>& kept = {}) {
    std::vector<NodeId> outputs;
    for (std::size_t i = 0; i < source_.outputs.size(); ++i)
      outputs.push_back(restricted(graph_, output(i), i < kept.size() ? kept[i] : Constraints{}).values);
    graph_.graph().outputs = std::move(outputs);
    graph_.graph().parameter_count = source_.parameter_count;
    return graph_;
  }

 private:
  /// A body is rewritten once for each try, so these bound the time.
  static constexpr int deepest_loop = 3;
  static constexpr int most_tries = 4;

  NodeId whole(NodeId id) {
    const Diagonal& x = results_[id];
    if (x.constraints.empty()) return x.values;
    const NodeId spread = restricted(graph_, x, {}).values;
    spread_from_.emplace(spread, id);
    return spread;
  }

  Diagonal rewrite(Node node) {
    node.type.device = Device::any;
    if (const auto* parameter = node.as<Parameter>(); parameter != nullptr && !given_.empty()) {
      Diagonal x = given_[parameter->position];
      x.values = graph_.add({*parameter, {node.type.dtype, compact_shape(x.shape, x.constraints)}});
      return x;
    }
    if (node.is<Result>() && loop_results_.contains(node.inputs[0]))
      return loop_results_[node.inputs[0]][node.as<Result>()->position];
    if (is_gramian(source_, node)) return gramian(node);
    const auto is_empty = [&](NodeId id) { return source_[id].type.size() == 0; };
    const bool is_plain = node.type.size() == 0 || std::ranges::any_of(node.inputs, is_empty);
    if (std::ranges::any_of(node.inputs, [&](NodeId id) { return !results_[id].constraints.empty(); })) {
      std::vector<Diagonal> operands;
      for (const NodeId input : node.inputs) operands.push_back(results_[input]);
      if (node.is<Procedure>() && add_loop(*node.as<Procedure>(), operands)) return {};
      const std::optional<Diagonal> result = is_plain ? std::nullopt : applied(graph_, node, operands);
      if (result && (!result->constraints.empty() || !node.is<View>())) return *result;
    }
    const bool derivative =
        std::ranges::any_of(node.inputs, [&](NodeId id) { return results_[id].derivative; });
    for (NodeId& input : node.inputs) input = whole(input);
    if (is_plain) return {node.type.shape, graph_.add(node)};
    if (may_be_seed(graph_.graph(), node)) {
      if (std::optional<Diagonal> seed = as_seed(graph_, node, shortest_)) return std::move(*seed);
    }
    if (const auto total = as_sum_of_gramians(node)) return {node.type.shape, *total, {}, {}, derivative};
    const NodeId id =
        derivative && node.is<Elementwise, View, Reduce>() ? add_before_merging(graph_, node) : add(node);
    // Slices that are joined again may be a diagonal once more.
    const auto known = spread_from_.find(id);
    return known == spread_from_.end() ? Diagonal{node.type.shape, id, {}, {}, derivative}
                                       : results_[known->second];
  }

  /// The first guess at the structure of the body's parameters, which `add_loop` weakens to a fixed point. A
  /// carry that starts at zero may take on the constraints of another operand.
  std::vector<Diagonal> optimistic_parameters(const Loop& loop, std::vector<Diagonal> operands) const {
    for (int i = 0; i < std::ssize(operands); ++i) {
      Diagonal& x = operands[i];
      if (!x.derivative || !is_zero(x.outside, graph_[x.values].type.dtype)) x.constraints.clear();
      if (i < loop.carries || i >= loop.carries + loop.sequences) continue;
      x.shape.erase(x.shape.begin());
      x.constraints = shifted(clear_of(x.constraints, 0), -1);
    }
    for (Diagonal& carry : std::span(operands).first(loop.carries)) {
      if (!carry.constraints.empty() || graph_.constant_of(carry.values) != Constant{}) continue;
      const auto like = std::ranges::find_if(operands, [&](const Diagonal& x) {
        return !x.constraints.empty() && has_room_for(carry.shape, x);
      });
      if (like != operands.end() && is_inexact(graph_[carry.values].type.dtype))
        carry = {carry.shape, carry.values, like->constraints, {}, true};
    }
    return operands;
  }

  /// Gives up constraints of the carries until the body keeps them all. False if the loop is better left
  /// whole.
  bool add_loop(const Procedure& procedure, const std::vector<Diagonal>& operands) {
    const auto* loop = std::get_if<Loop>(&procedure.kind);
    if (loop == nullptr || loop->length == 0 || depth_ == deepest_loop) return false;
    std::vector<Diagonal> parameters = optimistic_parameters(*loop, operands);
    for (int tries = 0; tries < most_tries; ++tries) {
      DiagonalRewriter body(*loop->body, shortest_, parameters, depth_ + 1);
      bool holds = true;
      for (int i = 0; i < loop->carries; ++i) {
        const Diagonal& next = body.output(i);
        const bool is_sparse = is_zero(next.outside, procedure.results[i].dtype);
        const auto is_lost = [&](const Constraint& constraint) {
          return !is_sparse || std::ranges::count(next.constraints, constraint) == 0;
        };
        holds = std::erase_if(parameters[i].constraints, is_lost) == 0 && holds;
      }
      if (!holds) continue;
      add_compact_loop(procedure, body, parameters, operands);
      return true;
    }
    return false;
  }

  void add_compact_loop(Procedure procedure, DiagonalRewriter& body, const std::vector<Diagonal>& parameters,
                        const std::vector<Diagonal>& operands) {
    const Loop& loop = std::get<Loop>(procedure.kind);
    std::vector<NodeId> inputs;
    for (int i = 0; i < std::ssize(operands); ++i) {
      const bool is_sequence = i >= loop.carries && i < loop.carries + loop.sequences;
      const Constraints constraints = shifted(parameters[i].constraints, is_sequence ? 1 : 0);
      inputs.push_back(operands[i].constraints.empty() ? on_diagonals(graph_, operands[i], constraints)
                                                       : restricted(graph_, operands[i], constraints).values);
    }
    std::vector<Diagonal> results;
    std::vector<Constraints> kept;
    for (int i = 0; i < std::ssize(procedure.results); ++i) {
      Diagonal& result = results.emplace_back(i < loop.carries ? parameters[i] : body.output(i));
      kept.push_back(result.constraints);
      result.constraints = shifted(result.constraints, i < loop.carries ? 0 : 1);
      result.shape = procedure.results[i].shape;
      procedure.results[i] = {procedure.results[i].dtype, compact_shape(result.shape, result.constraints)};
    }
    const std::vector<NodeId> values = add_before_products(graph_, {procedure, {}, std::move(inputs)},
                                                           body.finish(kept), unformed_gramian());
    for (std::size_t i = 0; i < results.size(); ++i) results[i].values = values[i];
    loop_results_[static_cast<NodeId>(results_.size())] = std::move(results);
  }

  /// The type of the next Gramian that need not form its Jacobian.
  std::optional<TensorType> unformed_gramian() const {
    for (auto id = static_cast<NodeId>(results_.size()); id < source_.size(); ++id) {
      if (is_gramian(source_, source_[id]) && !is_formed_[id]) return source_[id].type;
    }
    return std::nullopt;
  }

  NodeId add(const Node& node) {
    if (const auto* view = node.as<View>()) return graph_.view(node.inputs[0], node.type.shape, view->map);
    if (node.is<Reshape>()) return graph_.reshape(node.inputs[0], node.type.shape);
    const std::optional<NodeId> simpler = node.is<Concat>() ? rejoined(node) : std::nullopt;
    return simpler ? *simpler : graph_.add(node);
  }

  Diagonal gramian(const Node& node) {
    const Diagonal& jacobian = results_[node.inputs[0]];
    if (std::optional<Diagonal> diagonal = diagonal_gramian(graph_, jacobian)) return std::move(*diagonal);
    GramianTerms terms = gramian_terms(graph_, whole(node.inputs[0]), is_formed_[results_.size()]);
    const NodeId total = sum_of(graph_, {}, terms);
    terms_of_[total] = std::move(terms);
    return {node.type.shape, total, {}, {}, jacobian.derivative};
  }

  /// The Gramians of a network's layers, which its sum would otherwise compute all at once.
  std::optional<NodeId> as_sum_of_gramians(const Node& node) {
    if (!node.is<Elementwise>() || node.inputs.size() != 2) return std::nullopt;
    const auto terms = terms_of_.find(node.inputs[1]);
    if (terms == terms_of_.end() || !adds_floats(graph_, node)) return std::nullopt;
    return sum_of(graph_, node.inputs[0], terms->second);
  }

  /// Evenly spaced slices of one node, side by side, are a view of it.
  std::optional<NodeId> rejoined(const Node& node) {
    const int axis = node.as<Concat>()->axis;
    const Node first = graph_[node.inputs[0]];
    const auto is_slice = [&](NodeId id) {
      const Node& piece = graph_[id];
      return piece.is<View>() && piece.inputs == first.inputs && piece.type.shape[axis] == 1;
    };
    if (node.inputs.size() < 2 || !std::ranges::all_of(node.inputs, is_slice)) return std::nullopt;
    IndexMap map = first.as<View>()->map;
    const IndexMap second = graph_[node.inputs[1]].as<View>()->map;
    for (int i = 0; i < map.axes(); ++i) map.coefficient(i, axis) = second.constant(i) - map.constant(i);
    IndexMap place = IndexMap::identity(node.type.rank());
    for (std::int64_t i = 0; i < std::ssize(node.inputs); ++i) {
      place.set_constant(axis, i);
      if (map.after(place) != graph_[node.inputs[i]].as<View>()->map) return std::nullopt;
    }
    return graph_.view(first.inputs[0], node.type.shape, std::move(map));
  }

  const Graph& source_;
  std::int64_t shortest_;
  std::span<const Diagonal> given_;
  int depth_;
  std::vector<bool> is_formed_;
  GraphBuilder graph_;
  /// For each node of the source.
  std::vector<Diagonal> results_;
  std::unordered_map<NodeId, GramianTerms> terms_of_;
  std::unordered_map<NodeId, NodeId> spread_from_;
  std::unordered_map<NodeId, std::vector<Diagonal>> loop_results_;
};

}  // namespace

std::optional<Graph> with_structure(const Graph& graph) {
  const std::int64_t shortest = shortest_diagonal(graph);
  const auto has_structure = [&](const Node& node) {
    const auto is_long = [&](std::int64_t extent) { return extent >= shortest; };
    return is_gramian(graph, node) ||
           (std::ranges::any_of(node.type.shape, is_long) && may_be_seed(graph, node));
  };
  if (std::ranges::none_of(graph.nodes, has_structure)) return std::nullopt;
  return std::move(DiagonalRewriter(graph, shortest).finish().graph());
}

}  // namespace jacana::passes
