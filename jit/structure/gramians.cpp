#include "jit/structure/gramians.hpp"

#include <algorithm>
#include <utility>

#include "jit/analysis/folding.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Of a Jacobian's columns, this many bytes are held at a time.
constexpr std::int64_t chunk_bytes = 2 << 20;
/// Bounds the search through the sums that a Variable's reads leave.
constexpr int most_terms = 256;
/// Writing an element and reading it again, in multiply-adds.
constexpr double element_cost = 32;

constexpr ScalarFunction sum{"add", 1, [](std::span<const Element> x, DType result) {
                               return Element{result, x[0].real + x[1].real};
                             }};

/// 1 if two positions, which may count from the end of an axis of the third's extent, are the same.
Element same_position(std::span<const Element> x, DType result) {
  const auto from_start = [&](Scalar position) {
    return select(position < 0, position + x[2].real, position);
  };
  const auto number = [&](double value) { return x[0].real.builder->constant(register_type(result), value); };
  return {result, select(from_start(x[0].real) == from_start(x[1].real), number(1), number(0))};
}
constexpr ScalarFunction coincidence{"same_position", 8, same_position};

/// Row i of a Jacobian is the matrix left[i]^T right[i]. Both have the axes (row, term, line).
struct Factors {
  NodeId left = 0;
  NodeId right = 0;
};

class GramianWriter {
 public:
  GramianWriter(GraphBuilder& graph, TensorType type) : graph_(graph), type_(std::move(type)) {}

  std::optional<NodeId> of(NodeId jacobian) {
    // The order of the columns makes no difference.
    while (graph_[jacobian].is<Reshape>() || only_reorders_columns(graph_[jacobian]))
      jacobian = graph_[jacobian].inputs[0];
    if (graph_[jacobian].is<Scatter>()) return of_scatter(Node(graph_[jacobian]));
    const std::optional<Factors> factors = factors_of(jacobian, rows());
    if (!factors) return std::nullopt;
    const Shape left = graph_.shape_of(factors->left);
    const Shape right = graph_.shape_of(factors->right);
    if (pairs_are_cheaper(left[1], left[2] + right[2], left[2] * right[2]))
      return by_pairs(inner_products(factors->left), factors->right);
    if (graph_[jacobian].type.bytes() <= 2 * chunk_bytes) return std::nullopt;
    return in_chunks(left[2] >= right[2] ? *factors : Factors{factors->right, factors->left});
  }

 private:
  std::int64_t rows() const { return type_.shape[0]; }

  /// Where a view reads its input, if it reads as many elements as there are.
  std::optional<IndexMap> position_read(const Node& node) const {
    if (!node.is<View>() || node.type.size() != graph_[node.inputs[0]].type.size()) return std::nullopt;
    return node.as<View>()->map.flattened(graph_[node.inputs[0]].type.shape);
  }

  /// Under mixed precision, the Gramian is that of the rows before they are rounded.
  bool only_rounds(const Node& node) const {
    return node.is<Elementwise>() && node.as<Elementwise>()->function->role == ScalarFunction::Role::cast &&
           is_floating(node.type.dtype) && is_floating(graph_[node.inputs[0]].type.dtype);
  }

  bool only_reorders_columns(const Node& node) const {
    const std::optional<IndexMap> position = position_read(node);
    if (!position) return false;
    const Shape& shape = node.type.shape;
    const Shape strides = dense_strides(shape);
    std::vector<std::pair<std::int64_t, std::int64_t>> steps;
    for (int axis = 0; axis < node.type.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      const std::int64_t step = position->coefficient(0, axis);
      if (strides[axis] * shape[axis] > node.type.size() / rows() && step != strides[axis]) return false;
      steps.emplace_back(step, shape[axis]);
    }
    std::ranges::sort(steps);
    std::int64_t covered = 1;
    return std::ranges::all_of(
        steps, [&](const auto& step) { return step.first == std::exchange(covered, covered * step.second); });
  }

  /// Of a node whose elements are `count` rows.
  std::optional<Factors> factors_of(NodeId id, std::int64_t count) {
    const Node node = graph_[id];
    if (node.is<Reshape>() || only_rounds(node)) return factors_of(node.inputs[0], count);
    if (node.is<View>()) return factors_of_view(node, count);
    if (const auto* contract = node.as<Contract>()) {
      const int rank = node.type.rank();
      const Shape& shape = node.type.shape;
      const std::int64_t terms = graph_[node.inputs[0]].type.shape.back();
      if (!contract->derivative || node.type.dtype != type_.dtype ||
          node.type.size() != count * shape[rank - 2] * shape.back())
        return std::nullopt;
      const NodeId left = graph_.swapped(node.inputs[0], rank - 2, rank - 1);
      return Factors{graph_.reshape(left, {count, terms, shape[rank - 2]}),
                     graph_.reshape(node.inputs[1], {count, terms, shape.back()})};
    }
    if (const auto* pad = node.as<Pad>(); pad != nullptr && pad->axis == 0 && node.type.shape[0] == count) {
      const std::optional<Factors> some = factors_of(node.inputs[0], graph_[node.inputs[0]].type.shape[0]);
      if (!some) return std::nullopt;
      return Factors{graph_.padded(some->left, *pad, count), graph_.padded(some->right, *pad, count)};
    }
    const auto* elementwise = node.as<Elementwise>();
    if (elementwise == nullptr || node.inputs.size() != 2 || ++terms_ > most_terms) return std::nullopt;
    const auto is_like = [&](NodeId input) { return graph_[input].type.dtype == type_.dtype; };
    if (!std::ranges::all_of(node.inputs, is_like) || !is_sum(*elementwise->function, type_.dtype))
      return std::nullopt;
    const std::optional<Factors> a = factors_of(node.inputs[0], count);
    const std::optional<Factors> b = a ? factors_of(node.inputs[1], count) : std::nullopt;
    if (!b || graph_[a->left].type.shape[2] != graph_[b->left].type.shape[2]) return std::nullopt;
    return Factors{with_terms_of_both(a->left, b->left), with_terms_of_both(a->right, b->right)};
  }

  /// The view may leave each row as it is, or transpose it.
  std::optional<Factors> factors_of_view(const Node& node, std::int64_t count) {
    const std::optional<IndexMap> position = position_read(node);
    const std::optional<Factors> below = position ? factors_of(node.inputs[0], count) : std::nullopt;
    const Shape& shape = node.type.shape;
    if (!below || is_contiguous(node.as<View>()->map, shape, graph_[node.inputs[0]].type.shape)) return below;
    const Shape matrices = {count, graph_[below->left].type.shape[2], graph_[below->right].type.shape[2]};
    IndexMap index;
    if (!position->unflatten(matrices, shape, index)) return std::nullopt;
    IndexMap exchange(3, 3);
    exchange.coefficient(0, 0) = exchange.coefficient(1, 2) = exchange.coefficient(2, 1) = 1;
    if (!is_contiguous(exchange.after(index), shape, {count, matrices[2], matrices[1]})) return std::nullopt;
    return Factors{below->right, below->left};
  }

  NodeId with_terms_of_both(NodeId a, NodeId b) {
    TensorType type = graph_.type_of(a);
    type.shape[1] += graph_[b].type.shape[1];
    std::vector<NodeId> pieces;
    for (const NodeId factor : {a, b}) {
      const Node& node = graph_[factor];
      const bool is_joined = node.is<Concat>() && node.as<Concat>()->axis == 1;
      for (const NodeId piece : is_joined ? node.inputs : std::vector{factor}) pieces.push_back(piece);
    }
    return graph_.add({Concat{1}, std::move(type), std::move(pieces)});
  }

  /// An embedding: the left factor has a single one in each term, at its position.
  std::optional<NodeId> of_scatter(const Node& node) {
    const Scatter& op = *node.as<Scatter>();
    const Shape updates = graph_.shape_of(node.inputs[2]);
    const Shape& table = node.type.shape;
    if (!op.add || graph_.constant_of(node.inputs[0]) != Constant{}) return std::nullopt;
    if (op.axis != 1 || table[0] != rows() || updates[0] != rows()) return std::nullopt;
    IndexMap first_column(node.type.rank(), 4);
    for (int axis = 2; axis < node.type.rank(); ++axis) {
      if (table[axis] != updates[axis] || (table[axis] > 1 && graph_.varies_along(node.inputs[1], axis)))
        return std::nullopt;
    }
    const std::int64_t terms = updates[1];
    const std::int64_t width = element_count(updates) / (rows() * terms);
    if (!pairs_are_cheaper(terms, width, table[1] * width)) return std::nullopt;
    const Shape pairs = {rows(), terms, rows(), terms};
    const auto positions = [&](int first_axis) {
      IndexMap map = first_column;
      map.coefficient(0, first_axis) = map.coefficient(1, first_axis + 1) = 1;
      return graph_.view(node.inputs[1], pairs, std::move(map));
    };
    const NodeId same =
        graph_.add({Elementwise{&coincidence},
                    {type_.dtype, pairs},
                    {positions(0), positions(2), graph_.filled(Argument{table[1]}, {int64, pairs})}});
    return by_pairs(same, graph_.reshape(node.inputs[2], {rows(), terms, width}));
  }

  /// Whether inner products of this `length` between all terms beat forming the rows, of so many `columns`.
  /// They must also take less room.
  bool pairs_are_cheaper(std::int64_t terms, std::int64_t length, std::int64_t columns) const {
    const double pairs = static_cast<double>(rows()) * static_cast<double>(terms * terms);
    const auto row = static_cast<double>(columns);
    const bool fits = terms == 1 ||
                      2 * pairs * static_cast<double>(rows() * itemsize(type_.dtype)) <= 16 * chunk_bytes ||
                      8 * pairs <= row;
    return fits && pairs * (static_cast<double>(length) + (2 * element_cost)) <
                       row * (static_cast<double>(terms + rows()) + element_cost);
  }

  /// With the axes (row, term, row, term).
  NodeId inner_products(NodeId factor) {
    const Shape shape = graph_.shape_of(factor);
    const NodeId lines = graph_.reshape(factor, {shape[0] * shape[1], shape[2]});
    return graph_.reshape(graph_.product(lines, graph_.swapped(lines, 0, 1), {true}),
                          {shape[0], shape[1], shape[0], shape[1]});
  }

  NodeId by_pairs(NodeId left_products, NodeId right) {
    const NodeId total = graph_.add({Reduce{Reducer::dot, {1, 3}, true},
                                     {type_.dtype, {rows(), 1, rows(), 1}},
                                     {left_products, inner_products(right)}});
    return graph_.reshape(total, type_.shape);
  }

  /// A loop over the lines of the left factor, which forms some columns at a time.
  NodeId in_chunks(const Factors& factors) {
    const Shape left = graph_.shape_of(factors.left);
    const TensorType right = graph_.type_of(factors.right);
    const std::int64_t line_bytes = rows() * right.shape[2] * itemsize(type_.dtype);
    // A step reads all of the right factor, so it may as well write as much.
    const std::int64_t most =
        std::clamp(std::max(chunk_bytes, right.bytes()) / line_bytes, std::int64_t{1}, left[2]);
    const std::int64_t steps = (left[2] + most - 1) / most;
    const std::int64_t lines = (left[2] + steps - 1) / steps;
    const NodeId even = graph_.padded(factors.left, {2, 0}, steps * lines);
    IndexMap piece(3, 4);
    piece.coefficient(0, 1) = piece.coefficient(1, 3) = piece.coefficient(2, 2) = 1;
    piece.coefficient(2, 0) = lines;
    const NodeId pieces = graph_.view(even, {steps, rows(), lines, left[1]}, std::move(piece));

    GraphBuilder body;
    const NodeId total = body.add({Parameter{0}, type_});
    const NodeId own = body.add({Parameter{1}, {type_.dtype, {rows(), lines, left[1]}}});
    const NodeId block = body.product(own, body.add({Parameter{2}, right}), {true});
    const NodeId matrix = body.reshape(block, {rows(), lines * right.shape[2]});
    const NodeId term = body.product(matrix, body.swapped(matrix, 0, 1));
    body.graph().outputs = {body.add({Elementwise{&sum}, type_, {total, term}})};
    body.graph().parameter_count = 3;
    const Loop loop{std::make_shared<const Graph>(std::move(body.graph())), 1, 1, steps};
    const NodeId procedure =
        graph_.add({Procedure{loop, {type_}}, {}, {graph_.filled(Constant{}, type_), pieces, factors.right}});
    return graph_.add({Result{0}, type_, {procedure}});
  }

  GraphBuilder& graph_;
  TensorType type_;
  int terms_ = 0;
};

}  // namespace

bool may_be_gramian(const Node& node) {
  const auto* contract = node.as<Contract>();
  return contract != nullptr && contract->derivative && node.type.rank() == 2 &&
         node.type.shape[0] == node.type.shape[1] && is_floating(node.type.dtype);
}

std::optional<NodeId> factored_gramian(GraphBuilder& graph, const Node& node) {
  if (!may_be_gramian(node) || graph.swapped(node.inputs[0], 0, 1) != node.inputs[1]) return std::nullopt;
  return GramianWriter(graph, node.type).of(node.inputs[0]);
}

}  // namespace jacana::passes
