#include "jit/structure/split_axes.hpp"

#include <utility>

namespace jacana::passes {
namespace {

using namespace ir;

/// A finer shape, and the map from an index in it to one in the shape that it splits.
struct Split {
  Shape shape;
  IndexMap map;
};

std::optional<Split> split_behind(const GraphBuilder& graph, NodeId id) {
  if (!graph[id].is<Reshape>()) return std::nullopt;
  const Node& source = graph[graph[id].inputs[0]];
  if (!(source.is<View>() ? graph[source.inputs[0]] : source).is<Elementwise, Reduce>()) return std::nullopt;
  Split split{source.type.shape};
  const IndexMap position = IndexMap::identity(source.type.rank()).flattened(split.shape);
  return position.unflatten(graph[id].type.shape, split.shape, split.map) ? std::optional(split)
                                                                          : std::nullopt;
}

/// The parts of an axis, outermost first.
std::vector<int> parts_of(const Split& split, int axis) {
  std::vector<int> parts;
  for (int part = 0; part < split.map.variables(); ++part) {
    if (split.map.coefficient(axis, part) != 0) parts.push_back(part);
  }
  return parts;
}

NodeId split_reduction(GraphBuilder& graph, const Node& node, const Split& split) {
  Reduce reduce = *node.as<Reduce>();
  TensorType type{node.type.dtype, split.shape};
  for (const int axis : std::exchange(reduce.axes, {})) {
    for (const int part : parts_of(split, axis)) type.shape[reduce.axes.emplace_back(part)] = 1;
  }
  std::vector<NodeId> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(graph.reshape(input, split.shape));
  return graph.add({std::move(reduce), std::move(type), std::move(inputs)});
}

/// Nothing unless the view takes each merged axis whole.
std::optional<NodeId> split_view(GraphBuilder& graph, const Node& node, const Split& split) {
  const IndexMap& map = node.as<View>()->map;
  const Shape merged = graph.shape_of(node.inputs[0]);
  std::vector<std::vector<int>> parts_along(node.type.rank());
  for (int axis = 0; axis < map.axes(); ++axis) {
    if (parts_of(split, axis).size() < 2) continue;
    const std::optional<int> variable = variable_along(map, axis, node.type.shape);
    if (!variable || node.type.shape[*variable] != merged[axis]) return std::nullopt;
    parts_along[*variable] = parts_of(split, axis);
  }
  Shape shape;
  for (int variable = 0; variable < map.variables(); ++variable) {
    for (const int part : parts_along[variable]) shape.push_back(split.shape[part]);
    if (parts_along[variable].empty()) shape.push_back(node.type.shape[variable]);
  }
  const IndexMap position = IndexMap::identity(static_cast<int>(shape.size())).flattened(shape);
  IndexMap coarse;
  IndexMap fine;
  if (!position.unflatten(node.type.shape, shape, coarse) ||
      !map.after(coarse).flattened(merged).unflatten(split.shape, shape, fine))
    return std::nullopt;
  return graph.view(graph.reshape(node.inputs[0], split.shape), shape, std::move(fine));
}

/// The first axes of a view that a node reshapes, if they have so many elements and one is a broadcast.
std::optional<Shape> broadcast_batch(const GraphBuilder& graph, NodeId id, std::int64_t count) {
  if (!graph[id].is<Reshape>()) return std::nullopt;
  const NodeId source = graph[id].inputs[0];
  Shape batch;
  bool is_broadcast = false;
  for (int axis = 0; axis < graph[source].type.rank() && element_count(batch) < count; ++axis) {
    const std::int64_t extent = graph[source].type.shape[axis];
    if (extent == 1) continue;
    batch.push_back(extent);
    is_broadcast = is_broadcast || !graph.varies_along(source, axis);
  }
  return is_broadcast && element_count(batch) == count ? std::optional(batch) : std::nullopt;
}

}  // namespace

std::optional<int> variable_along(const IndexMap& map, int axis, const Shape& extents) {
  std::optional<int> found;
  for (int variable = 0; variable < map.variables(); ++variable) {
    if (map.coefficient(axis, variable) == 0 || extents[variable] == 1) continue;
    if (found || map.coefficient(axis, variable) != 1) return std::nullopt;
    found = variable;
  }
  for (int other = 0; found && other < map.axes(); ++other) {
    if (other != axis && map.coefficient(other, *found) != 0) return std::nullopt;
  }
  return found;
}

NodeId past_reshapes(GraphBuilder& graph, NodeId id) {
  while (graph[id].is<View>() && graph[graph[id].inputs[0]].is<Reshape>()) {
    const Shape shape = graph.shape_of(id);
    const Node& merged = graph[graph[id].inputs[0]];
    const NodeId source = merged.inputs[0];
    const IndexMap position = graph[id].as<View>()->map.flattened(merged.type.shape);
    IndexMap map;
    if (!position.unflatten(graph[source].type.shape, shape, map)) break;
    id = graph.view(source, shape, std::move(map));
  }
  return id;
}

NodeId add_on_split_batch(GraphBuilder& graph, Node node, int batch_axes) {
  const Shape shape = node.type.shape;
  const Shape merged(shape.begin(), shape.begin() + batch_axes);
  Shape batch = merged;
  for (const NodeId input : node.inputs) {
    if (std::optional<Shape> split = broadcast_batch(graph, input, element_count(merged))) batch = *split;
  }
  const auto with_batch = [&](Shape own) {
    own.erase(own.begin(), own.begin() + batch_axes);
    own.insert(own.begin(), batch.begin(), batch.end());
    return own;
  };
  for (NodeId& input : node.inputs)
    input = past_reshapes(graph, graph.reshape(input, with_batch(graph.shape_of(input))));
  node.type.shape = with_batch(shape);
  if (auto* scatter = std::get_if<Scatter>(&node.operation))
    scatter->axis += static_cast<int>(batch.size()) - batch_axes;
  return graph.reshape(graph.add(std::move(node)), shape);
}

NodeId add_before_merging(GraphBuilder& graph, Node node) {
  std::optional<Split> split;
  for (const NodeId input : node.inputs) {
    if (!split) split = split_behind(graph, input);
  }
  const Shape shape = node.type.shape;
  if (const auto* view = node.as<View>()) {
    const std::optional<NodeId> finer = split ? split_view(graph, node, *split) : std::nullopt;
    return finer ? graph.reshape(*finer, shape) : graph.view(node.inputs[0], shape, view->map);
  }
  if (!split) return graph.add(std::move(node));
  if (node.is<Reduce>()) return graph.reshape(split_reduction(graph, node, *split), shape);
  for (NodeId& input : node.inputs) input = graph.reshape(input, split->shape);
  node.type.shape = split->shape;
  return graph.reshape(graph.add(std::move(node)), shape);
}

}  // namespace jacana::passes
