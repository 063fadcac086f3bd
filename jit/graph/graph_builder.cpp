#include "jit/graph/graph_builder.hpp"

#include <utility>

namespace jacana::passes {
namespace {

using namespace ir;

/// The same view with neighbouring axes merged wherever the outer one carries on from the inner.
std::pair<Shape, IndexMap> coalesced(const Shape& shape, const IndexMap& map) {
  Shape extents;
  std::vector<int> innermost;
  for (int variable = 0; variable < map.variables(); ++variable) {
    if (shape[variable] == 1) continue;
    bool continues = !extents.empty();
    for (int axis = 0; continues && axis < map.axes(); ++axis) {
      continues =
          map.coefficient(axis, innermost.back()) == map.coefficient(axis, variable) * shape[variable];
    }
    (continues ? extents.back() : extents.emplace_back(1)) *= shape[variable];
    (continues ? innermost.back() : innermost.emplace_back()) = variable;
  }
  IndexMap split(map.variables(), static_cast<int>(extents.size()));
  for (int merged = 0; merged < split.variables(); ++merged) split.coefficient(innermost[merged], merged) = 1;
  return {extents, map.after(split)};
}

}  // namespace

NodeId GraphBuilder::add(Node node) {
  Key key;
  key.reserve(node.inputs.size() + 8);
  key.assign(node.inputs.begin(), node.inputs.end());
  key.push_back(-1);
  if (encode(node.operation, node.type, key)) {
    const auto [equal, added] = known_.try_emplace(std::move(key), graph_.size());
    if (!added) return equal;
  }
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

NodeId GraphBuilder::filled(Operation scalar, const TensorType& type) {
  return broadcast(add({std::move(scalar), {type.dtype, {}}}), type.shape);
}

NodeId GraphBuilder::view(NodeId input, const Shape& shape, IndexMap map) {
  if (const auto* inner = graph_[input].as<View>()) {
    map = inner->map.after(map);
    input = graph_[input].inputs[0];
  }
  const TensorType& source = graph_[input].type;
  for (int axis = 0; axis < map.axes(); ++axis) {
    for (int variable = 0; variable < map.variables(); ++variable) {
      if (shape[variable] == 1) map.coefficient(axis, variable) = 0;
    }
  }
  if (source.shape == shape && map == IndexMap::broadcast(shape, source.rank())) return input;
  return add({View{std::move(map)}, {source.dtype, shape}, {input}});
}

NodeId GraphBuilder::broadcast(NodeId input, const Shape& shape) {
  return view(input, shape, IndexMap::broadcast(graph_[input].type.shape, static_cast<int>(shape.size())));
}

NodeId GraphBuilder::swapped(NodeId input, int axis, int other_axis) {
  Shape shape = shape_of(input);
  std::swap(shape[axis], shape[other_axis]);
  IndexMap map = IndexMap::identity(static_cast<int>(shape.size()));
  for (int row = 0; row < map.axes(); ++row)
    std::swap(map.coefficient(row, axis), map.coefficient(row, other_axis));
  return view(input, shape, std::move(map));
}

NodeId GraphBuilder::reshape(NodeId input, const Shape& shape) {
  if (graph_[input].type.shape == shape) return input;
  if (graph_[input].is<Reshape>()) input = graph_[input].inputs[0];
  const Node& source = graph_[input];
  const IndexMap position = IndexMap::identity(static_cast<int>(shape.size())).flattened(shape);
  IndexMap map;
  if (position.unflatten(source.type.shape, shape, map)) return view(input, shape, std::move(map));
  if (const auto* inner = source.as<View>()) {
    const auto [extents, merged] = coalesced(source.type.shape, inner->map);
    if (position.unflatten(extents, shape, map)) return view(source.inputs[0], shape, merged.after(map));
  }
  return add({Reshape{}, {source.type.dtype, shape}, {input}});
}

NodeId GraphBuilder::padded(NodeId input, Pad pad, std::int64_t extent) {
  TensorType type = type_of(input);
  if (std::exchange(type.shape[pad.axis], extent) == extent) return input;
  return add({pad, std::move(type), {input}});
}

NodeId GraphBuilder::product(NodeId left, NodeId right, Contract contract) {
  TensorType type = type_of(left);
  type.shape.back() = graph_[right].type.shape.back();
  return add({contract, std::move(type), {left, right}});
}

std::optional<Constant> GraphBuilder::constant_of(NodeId id) const {
  const auto* constant = graph_[graph_[id].is<View>() ? graph_[id].inputs[0] : id].as<Constant>();
  return constant != nullptr ? std::optional(*constant) : std::nullopt;
}

bool GraphBuilder::varies_along(NodeId id, int axis) const {
  const auto* view = graph_[id].as<View>();
  return view == nullptr || view->map.uses(axis);
}

}  // namespace jacana::passes
