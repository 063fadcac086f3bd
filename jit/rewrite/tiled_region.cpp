#include "jit/rewrite/tiled_region.hpp"

#include <algorithm>
#include <numeric>

#include "jit/kernel/element.hpp"

namespace jacana::passes {

const ir::ScalarFunction tile_sum{"add", 1, [](std::span<const ir::Element> x, DType result) {
                                    return ir::Element{result, x[0].real + x[1].real};
                                  }};

namespace {

using namespace ir;
using NodeIds = std::vector<NodeId>;

/// As many independent steps as a loop needs for threads to share it, and as many if each holds a loop.
constexpr std::int64_t wanted_steps = 16;
constexpr std::int64_t least_steps = 4;
constexpr std::int64_t little_memory = 4 << 20;

/// Writes a loop, whose operands must be added in the order carries, sequences, constants.
class LoopWriter {
 public:
  LoopWriter(GraphBuilder& outer, std::int64_t length) : outer_(outer), loop_{.length = length} {}

  GraphBuilder& body() { return body_; }

  NodeId carry(NodeId first) {
    ++loop_.carries;
    return constant(first);
  }
  NodeId sequence(NodeId whole) {
    ++loop_.sequences;
    TensorType type = outer_.type_of(whole);
    type.shape.erase(type.shape.begin());
    return parameter(whole, std::move(type));
  }
  NodeId constant(NodeId value) { return parameter(value, outer_.type_of(value)); }

  /// `outputs` are the next carries, and then what is stacked.
  NodeIds close(const NodeIds& outputs) {
    Procedure procedure;
    for (const NodeId output : outputs) {
      Shape& shape = procedure.results.emplace_back(body_.type_of(output)).shape;
      if (std::ssize(procedure.results) > loop_.carries) shape.insert(shape.begin(), loop_.length);
    }
    body_.graph().outputs = outputs;
    body_.graph().parameter_count = static_cast<int>(inputs_.size());
    loop_.body = std::make_shared<const Graph>(std::move(body_.graph()));
    procedure.kind = loop_;
    const NodeId loop = outer_.add({procedure, {}, inputs_});
    NodeIds results;
    for (int i = 0; i < std::ssize(outputs); ++i)
      results.push_back(outer_.add({Result{i}, procedure.results[i], {loop}}));
    return results;
  }

 private:
  NodeId parameter(NodeId input, TensorType type) {
    inputs_.push_back(input);
    return body_.add({Parameter{static_cast<int>(inputs_.size()) - 1}, std::move(type)});
  }

  GraphBuilder& outer_;
  GraphBuilder body_;
  Loop loop_;
  NodeIds inputs_;
};

class TileLoops {
 public:
  explicit TileLoops(TiledRegion region) : region_(std::move(region)), inputs_(graph_.parameter_count) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (const auto* parameter = graph_[id].as<Parameter>()) inputs_[parameter->position] = id;
    }
    split_into_groups();
  }

  /// A step for each value of the digits but the last.
  NodeIds over_members(GraphBuilder& outer, const NodeIds& operands) const {
    if (last() == 0) return over_runs(outer, operands);
    const std::int64_t steps = element_count(member_extents());
    LoopWriter loop(outer, steps);
    NodeIds inside(operands.size());
    // An operand that only some digits move is looked up in a table of its tiles.
    NodeIds positions(operands.size(), -1);
    NodeIds tables = operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Shape counts = member_extents(inputs_[i]);
      if (element_count(counts) == 1) continue;
      tables[i] = stacked_members(outer, operands[i], inputs_[i]);
      if (element_count(counts) == steps) {
        inside[i] = loop.sequence(std::exchange(tables[i], -1));
        continue;
      }
      const NodeId numbers = outer.add({Iota{}, {int64, {element_count(counts)}}});
      const NodeId spread = outer.broadcast(outer.reshape(numbers, counts), member_extents());
      positions[i] = loop.sequence(outer.reshape(spread, {steps}));
    }
    GraphBuilder& body = loop.body();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (tables[i] < 0) continue;
      inside[i] = loop.constant(tables[i]);
      if (positions[i] < 0) continue;
      TensorType type = body.type_of(inside[i]);
      type.shape[0] = 1;
      const NodeId found = body.add({Gather{0}, type, {inside[i], body.broadcast(positions[i], type.shape)}});
      inside[i] = body.reshape(found, shape_of(inputs_[i], extents_.back()));
    }
    NodeIds results = loop.close(over_runs(body, inside));
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = joined_members(outer, results[i], graph_.outputs[i]);
    return results;
  }

 private:
  std::size_t last() const { return extents_.size() - 1; }
  DigitPlace run_place(NodeId id) const { return region_.cuts[id].back(); }
  Shape member_extents() const { return {extents_.begin(), extents_.end() - 1}; }

  /// With 1 for each digit that the node lacks.
  Shape member_extents(NodeId id) const {
    Shape counts = member_extents();
    for (std::size_t digit = 0; digit < last(); ++digit) {
      if (region_.cuts[id][digit].axis < 0) counts[digit] = 1;
    }
    return counts;
  }

  Shape shape_of(NodeId id, std::int64_t length) const {
    Shape lengths(extents_.size(), 1);
    lengths.back() = length;
    return tile_shape(graph_[id].type.shape, region_.cuts[id], extents_, lengths);
  }

  /// If the members are too few for threads, groups of tiles become members too, each with sums of its own.
  /// Those take only a small part of the memory that tiling saves.
  void split_into_groups() {
    const std::int64_t members = element_count(member_extents());
    std::int64_t largest = 0;
    for (const Node& node : graph_.nodes) {
      if (node.is<Contract>()) largest = std::max(largest, node.type.bytes());
    }
    std::int64_t sums = 0;
    for (const NodeId output : graph_.outputs) {
      if (run_place(output).axis < 0)
        sums += graph_[output].type.bytes() * members / element_count(member_extents(output));
    }
    const std::int64_t extent = extents_.back();
    const std::int64_t tiles = extent / region_.length;
    if (members >= wanted_steps || (sums == 0 && tiles >= wanted_steps)) return;
    const std::int64_t room = std::max(largest / 16, std::min(largest / 4, little_memory));
    const std::int64_t most = std::min({tiles, 4 * wanted_steps, sums > 0 ? room / sums : tiles});
    std::int64_t groups = 1;
    for (std::int64_t count = 2; count <= most && members * groups < wanted_steps; ++count) {
      const bool is_shared = members * count >= (2 * count <= tiles ? least_steps : wanted_steps);
      if (extent % count == 0 && is_shared) groups = count;
    }
    if (groups == 1) return;
    region_.extents.back() = groups;
    region_.extents.push_back(extent / groups);
    for (Cut& cut : region_.cuts) {
      cut.push_back(cut.back());
      cut[cut.size() - 2].inner *= extent / groups;
    }
  }

  /// All the tiles of an operand, along a new first axis.
  NodeId stacked_members(GraphBuilder& graph, NodeId whole, NodeId id) const {
    Shape tile = shape_of(id, extents_.back());
    Shape shape = member_extents(id);
    const std::int64_t count = element_count(shape);
    shape.insert(shape.end(), tile.begin(), tile.end());
    IndexMap map = IndexMap::broadcast(graph.shape_of(whole), static_cast<int>(shape.size()));
    for (std::size_t digit = 0; digit < last(); ++digit) {
      const auto [axis, inner] = region_.cuts[id][digit];
      if (axis >= 0) map.coefficient(axis, static_cast<int>(digit)) = inner;
    }
    tile.insert(tile.begin(), count);
    return graph.reshape(graph.view(whole, shape, std::move(map)), tile);
  }

  /// The reverse, for an output. It sums over the digits that the output lacks.
  NodeId joined_members(GraphBuilder& graph, NodeId stack, NodeId id) const {
    const Shape tile = shape_of(id, extents_.back());
    const Cut& cut = region_.cuts[id];
    const auto digits = static_cast<int>(last());
    TensorType type{graph_[id].type.dtype, member_extents()};
    type.shape.insert(type.shape.end(), tile.begin(), tile.end());
    stack = graph.reshape(stack, type.shape);
    Reduce total;
    for (int digit = 0; digit < digits; ++digit) {
      if (cut[digit].axis >= 0) continue;
      total.axes.push_back(digit);
      type.shape[digit] = 1;
    }
    if (!total.axes.empty()) stack = graph.add({total, type, {stack}});
    std::vector<int> order;
    for (int axis = 0; axis < std::ssize(tile); ++axis) {
      for (int digit = 0; digit < digits; ++digit) {
        if (cut[digit].axis == axis) order.push_back(digit);
      }
      order.push_back(digits + axis);
    }
    IndexMap map(type.rank(), static_cast<int>(order.size()));
    Shape shape;
    for (const int axis : order) {
      map.coefficient(axis, static_cast<int>(shape.size())) = 1;
      shape.push_back(type.shape[axis]);
    }
    return graph.reshape(graph.view(stack, shape, std::move(map)), graph_[id].type.shape);
  }

  /// The tiles of one member. What whole tiles leave of the last digit follows the loop.
  NodeIds over_runs(GraphBuilder& outer, const NodeIds& operands) const {
    const std::int64_t extent = extents_.back();
    const std::int64_t steps = extent / region_.length;
    if (steps < 2) return one_tile(outer, operands, extent);
    const std::int64_t length = extent % steps == 0 ? extent / steps : region_.length;
    NodeIds results = whole_runs(outer, operands, steps, length);
    const std::int64_t rest = extent - (steps * length);
    if (rest == 0) return results;
    NodeIds ends = operands;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto [axis, inner] = run_place(inputs_[i]);
      if (axis < 0) continue;
      IndexMap map = IndexMap::identity(graph_[inputs_[i]].type.rank());
      map.constant(axis) = steps * length * inner;
      ends[i] = outer.view(ends[i], shape_of(inputs_[i], rest), std::move(map));
    }
    ends = one_tile(outer, ends, rest);
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const NodeId id = graph_.outputs[i];
      const int axis = run_place(id).axis;
      results[i] = outer.add({axis < 0 ? Operation(Elementwise{&tile_sum}) : Concat{axis},
                              {graph_[id].type.dtype, shape_of(id, extent)},
                              {results[i], ends[i]}});
    }
    return results;
  }

  NodeIds whole_runs(GraphBuilder& outer, const NodeIds& operands, std::int64_t steps,
                     std::int64_t length) const {
    LoopWriter loop(outer, steps);
    // The positions of the outputs, with the sums first.
    std::vector<std::size_t> order(graph_.outputs.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_sum = [&](std::size_t i) { return run_place(graph_.outputs[i]).axis < 0; };
    std::ranges::stable_partition(order, is_sum);
    NodeIds next;
    for (const std::size_t i : order) {
      const NodeId id = graph_.outputs[i];
      if (is_sum(i))
        next.push_back(loop.carry(outer.filled(Constant{}, {graph_[id].type.dtype, shape_of(id, length)})));
    }
    NodeIds inside(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto [axis, inner] = run_place(inputs_[i]);
      if (axis < 0) continue;
      Shape shape = shape_of(inputs_[i], length);
      shape.insert(shape.begin(), steps);
      IndexMap map = IndexMap::broadcast(outer.shape_of(operands[i]), static_cast<int>(shape.size()));
      map.coefficient(axis, 0) = length * inner;
      inside[i] = loop.sequence(outer.view(operands[i], shape, std::move(map)));
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (run_place(inputs_[i]).axis < 0) inside[i] = loop.constant(operands[i]);
    }
    const NodeIds tiles = one_tile(loop.body(), inside, length);
    const std::size_t sums = next.size();
    for (std::size_t i = 0; i < order.size(); ++i) {
      const NodeId tile = tiles[order[i]];
      if (i < sums) {
        next[i] = loop.body().add({Elementwise{&tile_sum}, loop.body().type_of(tile), {next[i], tile}});
      } else {
        next.push_back(tile);
      }
    }
    const NodeIds stacks = loop.close(next);
    NodeIds results(order.size());
    for (std::size_t i = 0; i < order.size(); ++i)
      results[order[i]] = i < sums ? stacks[i] : joined_runs(outer, stacks[i], graph_.outputs[order[i]]);
    return results;
  }

  NodeId joined_runs(GraphBuilder& graph, NodeId stack, NodeId id) const {
    const int axis = run_place(id).axis;
    for (int i = 0; i < axis; ++i) stack = graph.swapped(stack, i, i + 1);
    Shape shape = graph.shape_of(stack);
    shape[axis + 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    return graph.reshape(stack, shape);
  }

  NodeIds one_tile(GraphBuilder& graph, const NodeIds& operands, std::int64_t length) const {
    NodeIds renamed;
    for (Node node : graph_.nodes) {
      node.type.shape = shape_of(static_cast<NodeId>(renamed.size()), length);
      for (NodeId& input : node.inputs) input = renamed[input];
      if (const auto* parameter = node.as<Parameter>()) {
        renamed.push_back(operands[parameter->position]);
      } else if (const auto* view = node.as<View>()) {
        renamed.push_back(graph.view(node.inputs[0], node.type.shape, view->map));
      } else {
        renamed.push_back(graph.add(std::move(node)));
      }
    }
    NodeIds results;
    for (const NodeId output : graph_.outputs) results.push_back(renamed[output]);
    return results;
  }

  TiledRegion region_;
  const Graph& graph_ = region_.graph;
  const Shape& extents_ = region_.extents;
  /// The node of each parameter.
  NodeIds inputs_;
};

}  // namespace

std::vector<NodeId> add_tiled(GraphBuilder& graph, TiledRegion region, const std::vector<NodeId>& operands) {
  return TileLoops(std::move(region)).over_members(graph, operands);
}

}  // namespace jacana::passes
