#include "jit/structure/gramians.hpp"

#include <algorithm>
#include <utility>

#include "jit/analysis/running_total.hpp"
#include "jit/structure/factors.hpp"
#include "jit/structure/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Of a Jacobian's columns, or of the pairs of its terms, about this many bytes are held at a time.
constexpr std::int64_t chunk_bytes = 2 << 20;
/// Below this, the intermediates of many terms may as well be held at once.
constexpr std::int64_t least_large_bytes = 128 << 10;
/// Writing an element and reading it again, in multiply-adds.
constexpr double element_cost = 32;
/// A matrix product with this many lines on each side runs at full speed.
constexpr std::int64_t efficient_lines = 128;
/// With so many strips, 9/16 of a symmetric matrix is computed.
constexpr std::int64_t enough_strips = 8;
constexpr std::int64_t most_strips = 32;

constexpr ScalarFunction sum{"add", 1, [](std::span<const Element> x, DType result) {
                               return Element{result, x[0].real + x[1].real};
                             }};
constexpr ScalarFunction lower_or_upper{"lower_or_upper", 2, [](std::span<const Element> x, DType) {
                                          return choose(x[0].real >= x[1].real, x[2], x[3]);
                                        }};

std::int64_t pieces_of(std::int64_t count, std::int64_t most) { return (count + most - 1) / most; }

NodeId sliced(GraphBuilder& graph, NodeId id, int axis, std::int64_t begin, std::int64_t end) {
  Shape shape = graph.shape_of(id);
  shape[axis] = end - begin;
  IndexMap map = IndexMap::identity(static_cast<int>(shape.size()));
  map.constant(axis) = begin;
  return graph.view(id, shape, std::move(map));
}

NodeId times_own_transpose(GraphBuilder& graph, NodeId block, std::int64_t rows) {
  const NodeId matrix = graph.reshape(block, {rows, graph[block].type.size() / rows});
  return graph.product(matrix, graph.swapped(matrix, 0, 1), {true});
}

/// The Gramian of one block of columns that has factors.
class FactoredBlock {
 public:
  FactoredBlock(GraphBuilder& graph, TensorType type, const Factors& factors)
      : graph_(graph),
        type_(std::move(type)),
        factors_(factors),
        row_axes_(graph.shape_of(factors.left.node)) {
    terms_ = row_axes_.end()[-2];
    groups_ = row_axes_.end()[-3];
    row_axes_.resize(row_axes_.size() - 3);
  }

  /// None if the block is best formed whole.
  GramianTerms terms(bool is_formed) {
    if (!factors_.mask && pairs_fit() && cost_of_pairs() < cost_of_rows(is_formed)) return by_pairs();
    const std::optional<NodeId> total = is_formed ? std::nullopt : in_chunks();
    return total ? GramianTerms{{*total, true}} : GramianTerms{};
  }

 private:
  std::int64_t rows() const { return type_.shape[0]; }
  int group_axis() const { return static_cast<int>(row_axes_.size()); }
  double bytes_of(double elements) const { return elements * static_cast<double>(itemsize(type_.dtype)); }
  double elements() const {
    return static_cast<double>(rows() * groups_) * static_cast<double>(factors_.left.lines) *
           static_cast<double>(factors_.right.lines);
  }
  double pairs_of(std::int64_t rows) const {
    return static_cast<double>(groups_) * static_cast<double>(rows * terms_) *
           static_cast<double>(rows * terms_);
  }

  /// The row axes, with extent 1 where the rows share the factor.
  Shape distinct_rows(const Factor& factor) const {
    Shape axes = row_axes_;
    for (int axis = 0; axis < group_axis(); ++axis) {
      if (!graph_.varies_along(factor.node, axis)) axes[axis] = 1;
    }
    return axes;
  }

  /// The pairs are symmetric, so each strip of rows meets only the rows up to its own.
  std::int64_t strips() const {
    const double for_memory = bytes_of(pairs_of(rows())) / (2 * chunk_bytes);
    const std::int64_t for_speed = std::min(enough_strips, rows() * terms_ / efficient_lines);
    const auto wanted = static_cast<std::int64_t>(std::min<double>(for_memory, most_strips));
    return std::clamp<std::int64_t>(std::max(wanted, for_speed), 1, row_axes_[0]);
  }

  bool pairs_fit() const {
    const double held = 2 * pairs_of(rows()) / static_cast<double>(strips());
    return terms_ * groups_ == 1 || bytes_of(held) <= 8 * chunk_bytes || 8 * held <= elements();
  }

  double cost_of_pairs() const {
    double cost = 2 * element_cost * pairs_of(rows());
    for (const Factor& factor : {factors_.left, factors_.right}) {
      if (!factor.is_one_hot)
        cost += pairs_of(element_count(distinct_rows(factor))) * static_cast<double>(factor.lines);
    }
    return cost * static_cast<double>(strips() + 1) / static_cast<double>(2 * strips());
  }

  double cost_of_rows(bool is_formed) const {
    const bool scatters = factors_.left.is_one_hot || factors_.right.is_one_hot;
    const double forming = element_cost + static_cast<double>(scatters ? 0 : terms_);
    // With few rows, the last product spends as long on reading them as on multiplying.
    return elements() * ((is_formed ? 0 : forming) + static_cast<double>(rows()) + (element_cost / 2));
  }

  /// The factor's distinct terms, with the axes (group, row and term, line).
  NodeId all_terms(const Factor& factor) {
    Shape shape = distinct_rows(factor);
    const std::int64_t count = element_count(shape) * terms_;
    const std::int64_t lines = graph_[factor.node].type.shape.back();
    shape.insert(shape.begin(), groups_);
    shape.insert(shape.end(), {terms_, lines});
    const auto rank = static_cast<int>(shape.size());
    IndexMap map(rank, rank);
    for (int axis = 0; axis < rank; ++axis)
      map.coefficient(axis, axis == group_axis() ? 0 : axis + (axis < group_axis() ? 1 : 0)) = 1;
    return graph_.reshape(graph_.view(factor.node, shape, std::move(map)), {groups_, count, lines});
  }

  /// Between the terms of a strip of the first row axis and all those up to its end. The result has the axes
  /// (group, rows..., term, rows..., term), and extent 1 where the rows share the factor.
  NodeId inner_products(const Factor& factor, std::int64_t begin, std::int64_t end) {
    Shape own = distinct_rows(factor);
    if (own[0] == 1) begin = 0, end = 1;
    own.push_back(terms_);
    const std::int64_t step = element_count(own) / own[0];
    const NodeId terms = all_terms(factor);
    const NodeId left = sliced(graph_, terms, 1, begin * step, end * step);
    const NodeId right = graph_.swapped(sliced(graph_, terms, 1, 0, end * step), 1, 2);
    Shape shape = {groups_};
    for (const std::int64_t extent : {end - begin, end}) {
      own[0] = extent;
      shape.insert(shape.end(), own.begin(), own.end());
    }
    if (!factor.is_one_hot) return graph_.reshape(graph_.product(left, right, {true}), shape);
    const Shape pairs = {groups_, (end - begin) * step, end * step};
    const NodeId mine = graph_.broadcast(left, pairs);
    return graph_.reshape(
        coincidences(graph_, mine, graph_.broadcast(right, pairs), factor.lines, type_.dtype), shape);
  }

  NodeId reduced(Reducer reducer, std::vector<int> axes, std::vector<NodeId> inputs) {
    TensorType type = graph_.type_of(inputs[0]);
    for (const int axis : axes) type.shape[axis] = 1;
    return graph_.add({Reduce{reducer, std::move(axes), true}, std::move(type), std::move(inputs)});
  }

  NodeId strip(std::int64_t begin, std::int64_t end) {
    std::vector<NodeId> products = {inner_products(factors_.left, begin, end),
                                    inner_products(factors_.right, begin, end)};
    const std::int64_t step = rows() / row_axes_[0];
    Shape whole = {groups_};
    for (const std::int64_t extent : {end - begin, end}) {
      whole.push_back(extent);
      whole.insert(whole.end(), row_axes_.begin() + 1, row_axes_.end());
      whole.push_back(terms_);
    }
    const auto is_whole = [&](NodeId id) { return graph_[id].type.shape == whole; };
    // The first sum does nearly all the work, and runs best along one long axis.
    const Shape merged = {groups_, (end - begin) * step, terms_, end * step * terms_};
    const bool merges = std::ranges::all_of(products, is_whole);
    for (NodeId& id : products) id = merges ? graph_.reshape(id, merged) : graph_.broadcast(id, whole);
    const NodeId partial = reduced(Reducer::dot, {0, merges ? 2 : group_axis() + 1}, std::move(products));
    const Shape shape = {(end - begin) * step, end * step};
    const NodeId by_term = graph_.reshape(partial, {element_count(shape), terms_});
    return graph_.reshape(reduced(Reducer::sum, {1}, {by_term}), shape);
  }

  /// The symmetric matrix with this lower triangle.
  NodeId mirrored(NodeId lower) {
    const NodeId column = graph_.broadcast(graph_.add({Iota{}, {int32, {rows()}}}), type_.shape);
    const NodeId row = graph_.swapped(column, 0, 1);
    return graph_.add(
        {Elementwise{&lower_or_upper}, type_, {row, column, lower, graph_.swapped(lower, 0, 1)}});
  }

  GramianTerms by_pairs() {
    const std::int64_t count = strips();
    const bool is_large = bytes_of(pairs_of(rows())) >= least_large_bytes;
    if (count == 1) return {{strip(0, row_axes_[0]), is_large}};
    std::vector<NodeId> pieces;
    for (std::int64_t i = 0; i < count; ++i) {
      const NodeId piece = strip(row_axes_[0] * i / count, row_axes_[0] * (i + 1) / count);
      pieces.push_back(graph_.padded(piece, {1, 0}, rows()));
    }
    // Then all the pairs take no more room than the result.
    if (terms_ * groups_ == 1)
      return {{mirrored(graph_.add({Concat{0}, type_, std::move(pieces)})), is_large}};
    GramianTerms terms;
    std::int64_t start = 0;
    for (const NodeId piece : pieces) {
      terms.push_back({mirrored(graph_.padded(piece, {0, start}, rows())), is_large});
      start += graph_[piece].type.shape[0];
    }
    return terms;
  }

  /// What a factor is a view of. A convolution's windows are far larger than that.
  NodeId source_of(NodeId id) const {
    while (graph_[id].is<View, Reshape>()) id = graph_[id].inputs[0];
    return id;
  }

  /// The same views of `source`, in another graph.
  NodeId views_of(NodeId id, NodeId source, GraphBuilder& other) const {
    Node node = graph_[id];
    if (!node.is<View, Reshape>()) return source;
    node.inputs = {views_of(node.inputs[0], source, other)};
    return other.add(std::move(node));
  }

  /// A loop that forms the columns of some lines of one factor at a time.
  std::optional<NodeId> in_chunks() {
    // The factor that is cut up is copied.
    const auto suitability = [&](const Factor& factor) {
      const bool expands = graph_[factor.node].type.size() > graph_[source_of(factor.node)].type.size();
      return std::tuple(!factor.is_one_hot, !expands && factor.lines > 1, factor.lines);
    };
    auto [cut, other, mask] = factors_;
    const bool cuts_right = suitability(cut) < suitability(other);
    if (cuts_right) std::swap(cut, other);
    const std::int64_t line_bytes = rows() * groups_ * other.lines * itemsize(type_.dtype);
    // A step reads all of the other factor, so it may as well write as much.
    const std::int64_t as_much = other.is_one_hot ? 1 : terms_ * element_count(distinct_rows(other)) / rows();
    const std::int64_t most =
        std::max({chunk_bytes / line_bytes, std::min(as_much, efficient_lines), std::int64_t{1}});
    const std::int64_t steps = pieces_of(cut.lines, most);
    const auto least_worth_cutting =
        static_cast<double>(std::max(2 * chunk_bytes, graph_[cut.node].type.bytes()));
    if (steps == 1 || bytes_of(elements()) <= least_worth_cutting) return std::nullopt;

    std::vector<NodeId> inputs = {graph_.filled(Constant{}, type_), in_pieces(cut.node, steps)};
    if (mask) inputs.push_back(in_pieces(cuts_right ? *mask : graph_.swapped(*mask, 1, 2), steps));
    const auto sequences = static_cast<int>(inputs.size()) - 1;
    inputs.push_back(source_of(other.node));

    GraphBuilder body;
    std::vector<NodeId> parameters;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      TensorType type = graph_.type_of(inputs[i]);
      if (i > 0 && i <= sequences) type.shape.erase(type.shape.begin());
      parameters.push_back(body.add({Parameter{i}, std::move(type)}));
    }
    other.node = views_of(other.node, parameters.back(), body);
    NodeId block = columns(body, parameters[1], other);
    if (mask)
      block = multiplied(body, block, other.is_one_hot ? parameters[2] : body.swapped(parameters[2], 1, 2));
    const NodeId term = times_own_transpose(body, block, rows());
    body.graph().outputs = {body.add({Elementwise{&sum}, type_, {parameters[0], term}})};
    body.graph().parameter_count = static_cast<int>(inputs.size());
    const Loop loop{std::make_shared<const Graph>(std::move(body.graph())), 1, sequences, steps};
    return graph_.add({Result{0}, type_, {graph_.add({Procedure{loop, {type_}}, {}, std::move(inputs)})}});
  }

  /// Cuts the last axis into so many equal pieces, which lie along a new first axis.
  NodeId in_pieces(NodeId id, std::int64_t count) {
    Shape shape = graph_.shape_of(id);
    const auto rank = static_cast<int>(shape.size());
    const std::int64_t lines = shape.back() = pieces_of(shape.back(), count);
    shape.insert(shape.begin(), count);
    IndexMap map(rank, rank + 1);
    for (int axis = 0; axis < rank; ++axis) map.coefficient(axis, axis + 1) = 1;
    map.coefficient(rank - 1, 0) = lines;
    return graph_.view(graph_.padded(id, {rank - 1, 0}, count * lines), shape, std::move(map));
  }

  static NodeId columns(GraphBuilder& body, NodeId piece, const Factor& other) {
    TensorType type = body.type_of(piece);
    const int axis = type.rank() - 2;
    if (!other.is_one_hot) return body.product(body.swapped(piece, axis, axis + 1), other.node, {true});
    const NodeId positions = body.broadcast(other.node, type.shape);
    type.shape[axis] = other.lines;
    return body.add({Scatter{axis}, type, {body.filled(Constant{}, type), positions, piece}});
  }

  GraphBuilder& graph_;
  TensorType type_;
  Factors factors_;
  Shape row_axes_;
  std::int64_t groups_ = 1;
  std::int64_t terms_ = 1;
};

GramianTerms terms_of_block(GraphBuilder& graph, NodeId block, const TensorType& type, bool is_formed) {
  const std::int64_t rows = type.shape[0];
  if (const std::optional<Factors> factors = factors_of(graph, block, rows, type.dtype)) {
    GramianTerms terms = FactoredBlock(graph, type, *factors).terms(is_formed);
    if (!terms.empty()) return terms;
  }
  block = converted_to(graph, block, type.dtype);
  const bool is_large = !is_formed && graph[block].type.bytes() >= least_large_bytes;
  return {{times_own_transpose(graph, block, rows), is_large}};
}

}  // namespace

bool is_gramian(const Graph& graph, const Node& node) {
  const auto* contract = node.as<Contract>();
  if (contract == nullptr || !contract->derivative || node.type.rank() != 2 ||
      node.type.shape[0] != node.type.shape[1] || !is_floating(node.type.dtype))
    return false;
  // Each operand as a view of what is no view.
  const auto read = [&](NodeId id, IndexMap map) {
    for (; graph[id].is<View>(); id = graph[id].inputs[0]) map = graph[id].as<View>()->map.after(map);
    const Shape& shape = graph[node.inputs[0]].type.shape;
    for (int axis = 0; axis < map.axes(); ++axis) {
      for (const int variable : {0, 1}) map.coefficient(axis, variable) *= shape[variable] > 1 ? 1 : 0;
    }
    return std::pair(id, map);
  };
  IndexMap exchange(2, 2);
  exchange.coefficient(0, 1) = exchange.coefficient(1, 0) = 1;
  return graph[node.inputs[0]].type.size() > 0 &&
         read(node.inputs[0], IndexMap::identity(2)) == read(node.inputs[1], exchange);
}

std::vector<bool> formed_jacobians(const Graph& graph) {
  std::vector<bool> is_read(graph.size());
  for (const NodeId output : graph.outputs) is_read[output] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_read[id] || is_gramian(graph, graph[id])) continue;
    for (const NodeId input : graph[id].inputs) is_read[input] = true;
  }
  std::vector<bool> is_formed(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_gramian(graph, graph[id])) continue;
    NodeId jacobian = graph[id].inputs[0];
    while (graph[jacobian].is<View, Reshape>()) jacobian = graph[jacobian].inputs[0];
    is_formed[id] = is_read[jacobian];
  }
  return is_formed;
}

GramianTerms gramian_terms(GraphBuilder& graph, NodeId jacobian, bool is_formed) {
  const std::int64_t rows = graph[jacobian].type.shape[0];
  const TensorType type{graph[jacobian].type.dtype, {rows, rows}};
  GramianTerms terms;
  for (const NodeId block : column_blocks(graph, jacobian, rows, !is_formed)) {
    const GramianTerms own = terms_of_block(graph, block, type, is_formed);
    terms.insert(terms.end(), own.begin(), own.end());
  }
  return terms.empty() ? GramianTerms{{graph.filled(Constant{}, type)}} : terms;
}

std::optional<Diagonal> diagonal_gramian(GraphBuilder& graph, const Diagonal& jacobian) {
  Constraints usable = jacobian.constraints;
  std::erase_if(usable,
                [](const Constraint& own) { return own.is_window() || own.row.axis == own.column.axis; });
  if (usable.empty() || !is_zero(jacobian.outside, graph[jacobian.values].type.dtype)) return std::nullopt;
  const Constraints longest = {
      std::ranges::max(usable, {}, [](const Constraint& own) { return own.row.extent; })};
  const Diagonal x = restricted(graph, jacobian, longest);
  const bool by_row = longest[0].row.axis == 0;
  const NodeId values = by_row ? on_diagonals(graph, x, {}, longest) : x.values;

  // Only the rows with equal digits meet, so each value of the digit has a Gramian of its own.
  const Digit digit = by_row ? longest[0].row : longest[0].column;
  const std::int64_t rows = jacobian.shape[0];
  const std::int64_t members = rows / digit.extent;
  const std::int64_t outer = members / digit.inner;
  const std::int64_t columns = graph[values].type.shape[1];
  const NodeId split = graph.reshape(values, {outer, digit.extent, digit.inner, columns});
  const NodeId matrices = graph.reshape(graph.swapped(split, 0, 1), {digit.extent, members, columns});
  const NodeId products = graph.product(matrices, graph.swapped(matrices, 1, 2), {true});
  const NodeId by_digit = graph.reshape(products, {digit.extent, members, outer, digit.inner});
  const NodeId compact = graph.reshape(graph.swapped(graph.swapped(by_digit, 0, 1), 1, 2), {members, rows});
  return Diagonal{{rows, rows}, compact, {{digit, {1, digit.inner, digit.extent}}}, {}, true};
}

NodeId sum_of(GraphBuilder& graph, std::optional<NodeId> total, const GramianTerms& terms) {
  for (const auto& [term, is_large] : terms) {
    const Elementwise add{is_large ? &running_total : &sum};
    total = total ? graph.add({add, graph.type_of(term), {*total, term}}) : term;
  }
  return total.value();
}

}  // namespace jacana::passes
