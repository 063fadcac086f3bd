#include "jit/rewrite/touched_rows.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "jit/analysis/folding.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::passes {
namespace rows {
namespace {

using namespace ir;

/// Gives the positions as a gather reads them, the first place at which each occurs, and how many positions
/// of the axis do not occur.
class FirstOccurrences : public Routine {
 public:
  FirstOccurrences(std::int64_t count, std::int64_t extent) : count_(count), extent_(extent) {}

  std::string name() const override { return "first occurrences of rows below " + std::to_string(extent_); }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto* given = static_cast<const std::int64_t*>(inputs[0]);
    auto* positions = static_cast<std::int64_t*>(outputs[0]);
    auto* firsts = static_cast<std::int64_t*>(outputs[1]);
    std::int64_t untouched = extent_;
    const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count_))) + 1;
    std::vector<std::int64_t> table(std::size_t{1} << bits, -1);
    for (std::int64_t i = 0; i < count_; ++i) {
      positions[i] = std::clamp<std::int64_t>(given[i] < 0 ? given[i] + extent_ : given[i], 0, extent_ - 1);
      std::uint64_t at = (static_cast<std::uint64_t>(positions[i]) * 0x9E3779B97F4A7C15U) >> (64 - bits);
      while (table[at] >= 0 && positions[table[at]] != positions[i]) at = (at + 1) & (table.size() - 1);
      if (table[at] < 0) {
        table[at] = i;
        --untouched;
      }
      firsts[i] = table[at];
    }
    *static_cast<std::int64_t*>(outputs[2]) = untouched;
  }

 private:
  std::int64_t count_;
  std::int64_t extent_;
};

using Operands = std::span<const Element>;

/// Operands: whether all was well so far, and a number. x - 0 and x + -0 are x for every x; the other two
/// combinations would change the sign of a zero.
template <bool subtracted>
Element record_neutral(Operands x, DType result) {
  const Scalar number = x[1].real;
  if (!is_floating(x[1].dtype)) return {result, x[0].real & (number == 0)};
  return {result, x[0].real & (bitcast(subtracted ? number : -number, integer_like(number.type)) == 0)};
}

Element record_choice(Operands x, DType /*result*/) { return choose(x[0].real, x[1], x[2]); }

/// Operands: a sum, a number, and how many more times to add that.
Element record_repeated_sum(Operands x, DType result) {
  return {result, x[0].real + (x[1].real * convert(x[2].real, x[1].real.type))};
}

Element record_product(Operands x, DType result) { return {result, x[0].real * x[1].real}; }

constexpr ScalarFunction subtracts_nothing{"subtracts_nothing", 2, record_neutral<true>};
constexpr ScalarFunction adds_nothing{"adds_nothing", 3, record_neutral<false>};
constexpr ScalarFunction choice{"where", 1, record_choice, ScalarFunction::Role::select};
constexpr ScalarFunction repeated_sum{"repeated_sum", 3, record_repeated_sum};
constexpr ScalarFunction product{"multiply", 1, record_product};

/// The scatters whose rows a node depends on, in order.
using Support = std::vector<NodeId>;

/// What a node is outside the rows of its support.
struct Form {
  enum class Rest : std::uint8_t { unknown, scalar, parameter };

  Rest rest = Rest::unknown;
  NodeId parameter = -1;  ///< The node whose values it has there, perhaps in a wider dtype.
  Support support;
  std::int64_t count = 0;  ///< Of the support's positions.
  int depth = 0;

  bool is_uniform() const { return rest == Rest::scalar && support.empty(); }
};

/// Bounds the recursion, and the work on a support.
constexpr int deepest_form = 256;

/// Whether the positions of a gather or a scatter pick whole slices of the first axis.
bool picks_rows(const Graph& graph, NodeId source, NodeId positions) {
  const Shape& whole = graph[source].type.shape;
  const Shape& picked = graph[positions].type.shape;
  if (picked[0] == 0 || !std::ranges::equal(std::span(whole).subspan(1), std::span(picked).subspan(1)))
    return false;
  const auto* view = graph[positions].as<View>();
  for (int axis = 1; axis < std::ssize(picked); ++axis) {
    if (picked[axis] != 1 && (view == nullptr || view->map.uses(axis))) return false;
  }
  return true;
}

class Forms {
 public:
  explicit Forms(const Graph& graph) : graph_(graph) {
    forms_.reserve(graph.nodes.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
      Form form = form_of(id);
      // Past a quarter of the rows, gathering and scattering them costs more than a pass over all.
      const bool few = form.support.empty() || 4 * form.count <= graph[id].type.shape[0];
      forms_.push_back(few && form.depth <= deepest_form ? std::move(form) : Form{});
    }
  }

  const Form& operator[](NodeId id) const { return forms_[id]; }

 private:
  Form form_of(NodeId id) const {
    const Node& node = graph_[id];
    if (node.is<Procedure>() || node.type.size() == 0 || is_complex(node.type.dtype)) return {};
    if (node.type.size() == 1) return {Form::Rest::scalar};
    if (node.is<Parameter>()) return {Form::Rest::parameter, id};
    if (node.is<Elementwise>()) return elementwise_form(node);
    if (!node.is<View, Reshape, Scatter>()) return {};
    Form form = forms_[node.inputs[0]];
    ++form.depth;
    const Shape& source = graph_[node.inputs[0]].type.shape;
    if (const auto* scatter = node.as<Scatter>()) {
      if (scatter->axis != 0 || form.rest == Form::Rest::unknown ||
          !picks_rows(graph_, node.inputs[0], node.inputs[1]))
        return {};
      form.support.push_back(id);
      form.count += graph_[node.inputs[1]].type.shape[0];
      return form;
    }
    if (form.is_uniform()) return form;
    const auto* view = node.as<View>();
    const bool keeps_rows =
        view != nullptr ? source == node.type.shape && view->map == IndexMap::identity(node.type.rank())
                        : source[0] == node.type.shape[0];
    return keeps_rows ? form : Form{};
  }

  Form elementwise_form(const Node& node) const {
    Form form{Form::Rest::scalar};
    for (const NodeId input : node.inputs) {
      const Form& own = forms_[input];
      if (own.rest == Form::Rest::unknown) return {};
      if (own.rest == Form::Rest::parameter) {
        if (form.parameter >= 0 && form.parameter != own.parameter) return {};
        form.rest = own.rest;
        form.parameter = own.parameter;
      }
      form.depth = std::max(form.depth, own.depth + 1);
      Support both;
      std::ranges::set_union(form.support, own.support, std::back_inserter(both));
      form.support = std::move(both);
    }
    if (std::ssize(form.support) > deepest_form) return {};
    for (const NodeId scatter : form.support) form.count += graph_[graph_[scatter].inputs[1]].type.shape[0];
    return form.rest == Form::Rest::scalar || may_keep_parameter(node, form.parameter) ? form : Form{};
  }

  /// Whether it can leave the parameter's values as they are.
  bool may_keep_parameter(const Node& node, NodeId parameter) const {
    const ScalarFunction& function = *node.as<Elementwise>()->function;
    const DType dtype = node.type.dtype;
    const DType own = graph_[parameter].type.dtype;
    const auto is_scalar = [&](int operand) {
      return forms_[node.inputs[operand]].rest == Form::Rest::scalar;
    };
    if (function.role == ScalarFunction::Role::select) return is_scalar(0) && !is_scalar(1) && !is_scalar(2);
    if (function.role == ScalarFunction::Role::cast)
      return dtype == own || (is_floating(own) && is_floating(dtype) && itemsize(dtype) > itemsize(own));
    const auto has_dtype = [&](NodeId input) { return graph_[input].type.dtype == dtype; };
    if (dtype == bool_ || !std::ranges::all_of(node.inputs, has_dtype)) return false;
    if (node.inputs.size() == 1) return is_identity(function, dtype);
    if (node.inputs.size() != 2) return false;
    return is_scalar(1) ? is_difference(function, dtype) || is_sum(function, dtype)
                        : is_scalar(0) && is_sum(function, dtype);
  }

  const Graph& graph_;
  std::vector<Form> forms_;
};

class Rewriter {
 public:
  Rewriter(const Graph& source, const Forms& forms) : source_(source), forms_(forms) {
    graph_.parameter_count = source.parameter_count;
    renamed_.reserve(source.nodes.size());
    for (NodeId id = 0; id < source.size(); ++id) renamed_.push_back(rewritten(source[id]));
    for (const NodeId output : source.outputs) graph_.outputs.push_back(renamed_[output]);
  }

  RowOutput give_as_rows(std::size_t output) {
    const NodeId id = source_.outputs[output];
    const Form& form = forms_[id];
    Touched& touched = touched_by(form.support);
    graph_.outputs[output] = rows_of(id, touched);
    const bool over_scalar = form.rest == Form::Rest::scalar;
    const NodeId rest = over_scalar ? rest_of(id) : keeps_parameter(id);
    graph_.outputs.insert(graph_.outputs.end(), {touched.positions, rest});
    return {output, form.count, graph_.outputs.size() - 2, graph_.outputs.size() - 1,
            over_scalar ? std::nullopt : std::optional(source_[form.parameter].as<Parameter>()->position)};
  }

  Graph finish() { return std::move(graph_); }

 private:
  /// Some positions, and the nodes that have been computed at them.
  struct Touched {
    std::int64_t count = 0;
    NodeId positions = -1;
    NodeId firsts = -1;
    NodeId untouched = -1;
    /// Where the positions of each scatter begin.
    std::map<NodeId, std::int64_t> starts;
    std::map<NodeId, NodeId> rows;
  };

  NodeId add(Operation operation, TensorType type, std::vector<NodeId> inputs = {}) {
    graph_.nodes.push_back({std::move(operation), std::move(type), std::move(inputs)});
    return graph_.size() - 1;
  }

  NodeId reshaped(NodeId id, const Shape& shape) {
    return graph_[id].type.shape == shape ? id : add(Reshape{}, {graph_[id].type.dtype, shape}, {id});
  }

  NodeId filled(NodeId scalar, const TensorType& type) {
    return add(View{IndexMap(0, type.rank())}, type, {scalar});
  }

  /// Part of a vector of positions, repeated along the other axes.
  NodeId along_rows(NodeId positions, const Shape& shape, std::int64_t start = 0) {
    IndexMap map(1, static_cast<int>(shape.size()));
    map.constant(0) = start;
    map.coefficient(0, 0) = 1;
    return add(View{map}, {int64, shape}, {positions});
  }

  /// The inverse, for positions that pick rows.
  NodeId position_vector(NodeId positions) {
    const TensorType& type = source_[positions].type;
    IndexMap map(type.rank(), 1);
    map.coefficient(0, 0) = 1;
    return add(View{map}, {int64, {type.shape[0]}}, {renamed_[positions]});
  }

  NodeId rewritten(const Node& original) {
    if (const auto* reduce = original.as<Reduce>(); reduce != nullptr && reduces_few_rows(original))
      return reshaped(reduced(*reduce, original), original.type.shape);
    Node node = original;
    for (NodeId& input : node.inputs) input = renamed_[input];
    graph_.nodes.push_back(std::move(node));
    return graph_.size() - 1;
  }

  bool reduces_few_rows(const Node& node) const {
    const Reduce& reduce = *node.as<Reduce>();
    const Form& form = forms_[node.inputs[0]];
    if (node.type.size() != 1 || reduce.block > 0 || form.rest != Form::Rest::scalar || form.support.empty())
      return false;
    if (reduce.reducer == Reducer::sum) return node.type.dtype == float32 || node.type.dtype == float64;
    return reduce.reducer == Reducer::max || reduce.reducer == Reducer::min;
  }

  NodeId reduced(const Reduce& reduce, const Node& node) {
    const NodeId input = node.inputs[0];
    const DType dtype = node.type.dtype;
    Touched& touched = touched_by(forms_[input].support);
    NodeId rows = rows_of(input, touched);
    const TensorType type = graph_[rows].type;
    if (reduce.reducer == Reducer::sum) {
      // A repeated row counts once.
      const NodeId zeros = filled(add(Constant{}, {type.dtype, {}}), type);
      rows = add(Scatter{0, false}, type, {zeros, along_rows(touched.firsts, type.shape), rows});
    }
    const NodeId own =
        add(Reduce{reduce.reducer, {0}, reduce.derivative}, {dtype, {1}}, {reshaped(rows, {type.size()})});
    if (reduce.reducer != Reducer::sum) {
      const NodeId both = add(Concat{0}, {dtype, {2}}, {own, reshaped(rest_of(input), {1})});
      return add(Reduce{reduce.reducer, {0}}, {dtype, {1}}, {both});
    }
    const NodeId width = add(Constant{static_cast<std::uint64_t>(type.size() / touched.count)}, {int64, {}});
    const NodeId others = add(Elementwise{&product}, {int64, {}}, {touched.untouched, width});
    return add(Elementwise{&repeated_sum}, {dtype, {}}, {reshaped(own, {}), rest_of(input), others});
  }

  Touched& touched_by(const Support& support) {
    const auto [place, is_new] = touched_.try_emplace(support);
    Touched& touched = place->second;
    if (!is_new) return touched;
    std::vector<NodeId> pieces;
    for (const NodeId scatter : support) {
      touched.starts[scatter] = touched.count;
      pieces.push_back(position_vector(source_[scatter].inputs[1]));
      touched.count += graph_[pieces.back()].type.size();
    }
    const TensorType vector{int64, {touched.count}};
    const TensorType scalar{int64, {}};
    const NodeId all = pieces.size() == 1 ? pieces[0] : add(Concat{0}, vector, pieces);
    const auto routine = std::make_shared<FirstOccurrences>(touched.count, source_[support[0]].type.shape[0]);
    const NodeId call = add(Procedure{Call{routine}, {vector, vector, scalar}}, {}, {all});
    touched.positions = add(Result{0}, vector, {call});
    touched.firsts = add(Result{1}, vector, {call});
    touched.untouched = add(Result{2}, scalar, {call});
    return touched;
  }

  NodeId rows_of(NodeId id, Touched& touched) {
    if (const auto known = touched.rows.find(id); known != touched.rows.end()) return known->second;
    const NodeId rows = computed_rows(id, touched);
    touched.rows.emplace(id, rows);
    return rows;
  }

  NodeId computed_rows(NodeId id, Touched& touched) {
    const Node& node = source_[id];
    TensorType type = node.type;
    type.shape[0] = touched.count;
    if (forms_[id].is_uniform()) return filled(rest_of(id), type);
    if (node.is<Parameter>())
      return add(Gather{0}, type, {renamed_[id], along_rows(touched.positions, type.shape)});
    if (node.is<View, Reshape>()) return reshaped(rows_of(node.inputs[0], touched), type.shape);
    if (node.is<Elementwise>()) {
      std::vector<NodeId> inputs;
      for (const NodeId input : node.inputs) inputs.push_back(rows_of(input, touched));
      return add(node.operation, type, std::move(inputs));
    }
    // The updates of one row meet at its first place, in their order, and so round as they would in the
    // whole.
    const NodeId base = rows_of(node.inputs[0], touched);
    const NodeId places =
        along_rows(touched.firsts, source_[node.inputs[1]].type.shape, touched.starts.at(id));
    const NodeId updated = add(node.operation, type, {base, places, renamed_[node.inputs[2]]});
    return add(Gather{0}, type, {updated, along_rows(touched.firsts, type.shape)});
  }

  /// The scalar that a node has outside its rows.
  NodeId rest_of(NodeId id) {
    if (const auto known = rests_.find(id); known != rests_.end()) return known->second;
    const Node& node = source_[id];
    if (node.type.size() == 1) return rests_[id] = reshaped(renamed_[id], {});
    if (!node.is<Elementwise>()) return rest_of(node.inputs[0]);
    std::vector<NodeId> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(rest_of(input));
    return rests_[id] = add(node.operation, {node.type.dtype, {}}, std::move(inputs));
  }

  /// A bool scalar: whether a node equals its parameter outside its rows. It may hang on a value such as a
  /// rate.
  NodeId keeps_parameter(NodeId id) {
    if (const auto known = rests_.find(id); known != rests_.end()) return known->second;
    const Node& node = source_[id];
    const TensorType flag{bool_, {}};
    if (node.is<Parameter>()) return rests_[id] = add(Constant{1}, flag);
    const std::vector<NodeId>& x = node.inputs;
    if (!node.is<Elementwise>() || x.size() == 1) return keeps_parameter(x[0]);
    if (x.size() == 3) {
      const std::vector inputs = {rest_of(x[0]), keeps_parameter(x[1]), keeps_parameter(x[2])};
      return rests_[id] = add(Elementwise{&choice}, flag, inputs);
    }
    const int kept = forms_[x[0]].rest == Form::Rest::parameter ? 0 : 1;
    const bool adds = is_sum(*node.as<Elementwise>()->function, node.type.dtype);
    const std::vector inputs = {keeps_parameter(x[kept]), rest_of(x[1 - kept])};
    return rests_[id] = add(Elementwise{adds ? &adds_nothing : &subtracts_nothing}, flag, inputs);
  }

  const Graph& source_;
  const Forms& forms_;
  Graph graph_;
  std::vector<NodeId> renamed_;
  std::map<Support, Touched> touched_;
  /// What `rest_of` or `keeps_parameter` gave, of which one applies to a node.
  std::map<NodeId, NodeId> rests_;
};

bool suits(const Graph& graph, NodeId id, const Form& form, RowsOver wanted) {
  if (form.support.empty() || graph[id].type.bytes() < least_bytes_for_rows) return false;
  if (form.rest == Form::Rest::scalar) return wanted == RowsOver::scalar;
  return wanted == RowsOver::parameter && graph[form.parameter].type == graph[id].type;
}

}  // namespace
}  // namespace rows

std::optional<RowGraph> keep_touched_rows(const ir::Graph& graph, std::span<const RowsOver> wanted) {
  if (std::ranges::none_of(graph.nodes, &ir::Node::is<ir::Scatter>)) return std::nullopt;
  const rows::Forms forms(graph);
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (rows::suits(graph, graph.outputs[i], forms[graph.outputs[i]], wanted[i])) chosen.push_back(i);
  }
  if (chosen.empty()) return std::nullopt;
  rows::Rewriter rewriter(graph, forms);
  RowGraph result;
  for (const std::size_t output : chosen) result.outputs.push_back(rewriter.give_as_rows(output));
  result.graph = rewriter.finish();
  return result;
}

}  // namespace jacana::passes
