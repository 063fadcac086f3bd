#include "jit/passes/diagonals.hpp"

#include <algorithm>

#include "jit/ir/element.hpp"
#include "jit/passes/folding.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

Element record_spread(std::span<const Element> x, DType result) {
  const Scalar inside = x[0].real == x[1].real;
  return {result, select(inside, x[2].real, x[3].real),
          x[2].imag ? select(inside, x[2].imag, x[3].imag) : Scalar{}};
}
constexpr ScalarFunction spread_function{"diagonal", 2, record_spread};

bool is_zero(const Constant& constant, DType dtype) {
  const int sign_shift = is_wide(register_type(dtype)) ? 1 : 33;
  return is_inexact(dtype) && ((constant.real | constant.imag) << sign_shift) == 0;
}

/// The variable that an axis of the map simply is.
std::optional<int> sole_variable(const IndexMap& map, int axis, const Shape& extents) {
  std::optional<int> found;
  for (int variable = 0; variable < map.variables(); ++variable) {
    if (map.coefficient(axis, variable) == 0 || extents[variable] == 1) continue;
    if (found || map.coefficient(axis, variable) != 1) return std::nullopt;
    found = variable;
  }
  return map.constant(axis) == 0 ? found : std::nullopt;
}

bool is_used_once(const IndexMap& map, int variable) {
  int uses = 0;
  for (int axis = 0; axis < map.axes(); ++axis) uses += map.coefficient(axis, variable) != 0 ? 1 : 0;
  return uses == 1;
}

/// Which axis of a view or a reshape is the whole of this axis of its input.
std::optional<int> axis_after(const Node& node, const Shape& input, int axis) {
  const Shape& shape = node.type.shape;
  if (const auto* view = node.as<View>()) {
    const std::optional<int> found = sole_variable(view->map, axis, shape);
    return found && shape[*found] == input[axis] && is_used_once(view->map, *found) ? found : std::nullopt;
  }
  const std::int64_t stride = dense_strides(input)[axis];
  const Shape strides = dense_strides(shape);
  for (int candidate = 0; candidate < node.type.rank(); ++candidate) {
    if (strides[candidate] == stride && shape[candidate] == input[axis]) return candidate;
  }
  return std::nullopt;
}

}  // namespace

NodeId Diagonals::rewrite(Node node) {
  const auto first = std::ranges::find_if(node.inputs, [&](NodeId input) { return find(input) != nullptr; });
  std::optional<NodeId> result;
  if (node.type.size() == 0 || first == node.inputs.end()) {
    result = seed(node);
  } else if (const Diagonal input = known_.at(*first); node.is<View, Reshape>()) {
    result = rearranged(node, input);
  } else if (node.is<Elementwise, Pad, Concat>()) {
    result = pointwise(node, input);
  } else if (is_zero(input.outside, node.type.dtype) && node.is<Reduce>()) {
    result = summed(node, input);
  } else if (is_zero(input.outside, node.type.dtype) && node.is<Contract>() &&
             node.as<Contract>()->derivative) {
    result = contracted(node, first == node.inputs.begin() ? 0 : 1, input);
  }
  return result ? *result : emit_(std::move(node));
}

const Diagonals::Diagonal* Diagonals::find(NodeId id) const {
  const auto entry = known_.find(id);
  return entry == known_.end() ? nullptr : &entry->second;
}

/// The axis whose index a node equals.
std::optional<int> Diagonals::ramp_axis(NodeId id) const {
  const Node& node = graph_[id];
  if (!node.is<View>() || !graph_[node.inputs[0]].is<Iota>()) return std::nullopt;
  return sole_variable(node.as<View>()->map, 0, node.type.shape);
}

/// What a node is off the diagonal of `like`, if that is one constant.
std::optional<Constant> Diagonals::outside_of(NodeId id, const Diagonal& like) const {
  if (const Diagonal* own = find(id)) {
    const bool same_axes = std::minmax(own->collapsed, own->kept) == std::minmax(like.collapsed, like.kept);
    return same_axes ? std::optional(own->outside) : std::nullopt;
  }
  const auto* constant = graph_[graph_[id].is<View>() ? graph_[id].inputs[0] : id].as<Constant>();
  return constant != nullptr ? std::optional(*constant) : std::nullopt;
}

std::optional<NodeId> Diagonals::seed(const Node& node) {
  if (node.type.dtype != bool_ || node.inputs.size() != 2 || !node.is<Elementwise>()) return std::nullopt;
  const std::optional<int> a = ramp_axis(node.inputs[0]);
  const std::optional<int> b = ramp_axis(node.inputs[1]);
  if (!a || !b || a == b || node.type.shape[*a] != node.type.shape[*b] || node.type.shape[*a] < shortest_)
    return std::nullopt;
  if (!is_equality(*node.as<Elementwise>()->function, graph_[node.inputs[0]].type.dtype)) return std::nullopt;
  TensorType type = node.type;
  type.shape[std::min(*a, *b)] = 1;
  return spread({std::min(*a, *b), std::max(*a, *b), Constant{0}, filled(Constant{1}, type)});
}

std::optional<NodeId> Diagonals::rearranged(const Node& node, Diagonal input) {
  const Shape& before = graph_[node.inputs[0]].type.shape;
  const std::optional<int> collapsed = axis_after(node, before, input.collapsed);
  const std::optional<int> kept = axis_after(node, before, input.kept);
  if (!collapsed || !kept) return std::nullopt;
  Node compact{node.operation, node.type, {input.values}};
  compact.type.shape[*collapsed] = 1;
  return spread({*collapsed, *kept, input.outside, emit_(std::move(compact))});
}

/// For operations that leave the diagonal's two indices as they are.
std::optional<NodeId> Diagonals::pointwise(Node node, Diagonal like) {
  std::vector<KnownOperand> operands;
  for (const NodeId input : node.inputs)
    operands.push_back({graph_[input].type.dtype, outside_of(input, like)});
  std::optional<Constant> outside = like.outside;
  if (const auto* elementwise = node.as<Elementwise>()) {
    outside = folded(*elementwise->function, operands, node.type.dtype);
  } else {
    const int axis = node.is<Pad>() ? node.as<Pad>()->axis : node.as<Concat>()->axis;
    if (node.is<Pad>()) operands.push_back({node.type.dtype, Constant{}});
    const auto agrees = [&](const KnownOperand& operand) { return operand.value == like.outside; };
    if (axis == like.collapsed || axis == like.kept || !std::ranges::all_of(operands, agrees))
      return std::nullopt;
  }
  if (!outside) return std::nullopt;
  for (NodeId& input : node.inputs) input = on_diagonal(input, like.collapsed, like.kept);
  node.type.shape[like.collapsed] = 1;
  return spread({like.collapsed, like.kept, *outside, emit_(std::move(node))});
}

std::optional<NodeId> Diagonals::summed(const Node& node, Diagonal input) {
  const Reduce& reduce = *node.as<Reduce>();
  if (!reduce.derivative || reduce.reducer != Reducer::sum) return std::nullopt;
  const auto is_reduced = [&](int axis) { return std::ranges::count(reduce.axes, axis) > 0; };
  if (is_reduced(input.kept)) input = with_collapsed(input, input.kept);
  Node compact{reduce, node.type, {input.values}};
  compact.type.shape[input.collapsed] = 1;
  const NodeId total = emit_(std::move(compact));
  return is_reduced(input.collapsed) ? total : spread({input.collapsed, input.kept, Constant{}, total});
}

NodeId Diagonals::contracted(Node node, int side, Diagonal input) {
  const int rows = node.type.rank() - 2;
  const int depth = rows + 1 - side;
  if (input.collapsed == depth || input.kept == depth) {
    return picked_by_diagonal(node, side, input, input.collapsed + input.kept - depth);
  }
  // One axis is of the batch. Collapsing that leaves larger matrices, if the other operand allows it.
  const auto [batch, later] = std::pair<int, int>(std::minmax(input.collapsed, input.kept));
  NodeId& other = node.inputs[1 - side];
  const auto* other_view = graph_[other].as<View>();
  if (later < rows) {
    other = on_diagonal(other, input.collapsed, input.kept);
  } else if (other_view != nullptr && !other_view->map.uses(batch)) {
    input = with_collapsed(input, batch);
    Shape shape = graph_[other].type.shape;
    shape[batch] = 1;
    other = view(other, shape, IndexMap::identity(rows + 2));
  } else {
    input = with_collapsed(input, later);
  }
  node.inputs[side] = input.values;
  node.type.shape[input.collapsed] = 1;
  return spread({input.collapsed, input.kept, Constant{}, emit_(std::move(node))});
}

/// The sum runs along the diagonal, so it has one term: that at the index of the axis `partner`.
NodeId Diagonals::picked_by_diagonal(const Node& node, int side, const Diagonal& input, int partner) {
  const int rank = node.type.rank();
  std::vector<NodeId> factors;
  for (int operand = 0; operand < 2; ++operand) {
    const int depth = rank - 1 - operand;
    IndexMap map = IndexMap::identity(rank);
    map.set_constant(depth, 0);
    map.coefficient(depth, partner) = 1;
    if (operand == side) map.set_constant(input.collapsed, 0);
    factors.push_back(
        view(operand == side ? input.values : node.inputs[operand], node.type.shape, std::move(map)));
  }
  return emit_({Reduce{Reducer::dot, {}, true}, node.type, std::move(factors)});
}

NodeId Diagonals::view(NodeId input, Shape shape, IndexMap map) {
  return emit_({View{std::move(map)}, {graph_[input].type.dtype, std::move(shape)}, {input}});
}

NodeId Diagonals::filled(const Constant& constant, const TensorType& type) {
  return view(emit_({constant, {type.dtype, {}}}), type.shape, IndexMap(0, type.rank()));
}

NodeId Diagonals::on_diagonal(NodeId id, int collapsed, int kept) {
  const Diagonal* own = find(id);
  if (own != nullptr && std::minmax(own->collapsed, own->kept) == std::minmax(collapsed, kept)) {
    return with_collapsed(*own, collapsed).values;
  }
  Shape shape = graph_[id].type.shape;
  shape[collapsed] = 1;
  IndexMap map = IndexMap::identity(graph_[id].type.rank());
  map.coefficient(collapsed, kept) = 1;
  return view(id, std::move(shape), std::move(map));
}

Diagonals::Diagonal Diagonals::with_collapsed(Diagonal diagonal, int axis) {
  if (diagonal.collapsed == axis) return diagonal;
  std::swap(diagonal.collapsed, diagonal.kept);
  Shape shape = graph_[diagonal.values].type.shape;
  std::swap(shape[diagonal.collapsed], shape[diagonal.kept]);
  IndexMap map = IndexMap::identity(static_cast<int>(shape.size()));
  map.set_constant(diagonal.kept, 0);
  map.coefficient(diagonal.collapsed, diagonal.kept) = 1;
  diagonal.values = view(diagonal.values, std::move(shape), std::move(map));
  return diagonal;
}

/// The whole node. It costs nothing unless something needs it as it is.
NodeId Diagonals::spread(const Diagonal& diagonal) {
  TensorType type = graph_[diagonal.values].type;
  const IndexMap repeat = IndexMap::broadcast(type.shape, type.rank());
  const std::int64_t extent = type.shape[diagonal.collapsed] = type.shape[diagonal.kept];
  // No square within the limit on bytes has a side that needs more than 32 bits.
  const NodeId iota = emit_({Iota{}, {int32, {extent}}});
  const auto ramp = [&](int axis) {
    IndexMap map(1, type.rank());
    map.coefficient(0, axis) = 1;
    return view(iota, type.shape, std::move(map));
  };
  const NodeId whole = emit_({Elementwise{&spread_function},
                              type,
                              {ramp(diagonal.collapsed), ramp(diagonal.kept),
                               view(diagonal.values, type.shape, repeat), filled(diagonal.outside, type)}});
  known_.try_emplace(whole, diagonal);
  return whole;
}

}  // namespace jacana::passes
