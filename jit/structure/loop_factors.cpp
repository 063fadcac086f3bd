#include "jit/structure/loop_factors.hpp"

#include <algorithm>
#include <utility>

#include "jit/structure/factors.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

class LoopFactors {
 public:
  LoopFactors(GraphBuilder& outer, Node node, GraphBuilder& body)
      : outer_(outer),
        body_(body),
        procedure_(*node.as<Procedure>()),
        loop_(std::get<Loop>(procedure_.kind)),
        inputs_(std::move(node.inputs)),
        types_(procedure_.results) {}

  void stack_factors(const TensorType& gramian) {
    for (int i = 0; i < std::ssize(types_); ++i) {
      const bool is_carry = i < loop_.carries;
      const TensorType type = body_.type_of(outputs()[i]);
      if (type.rank() == 0 || type.shape[0] != gramian.shape[0]) continue;
      if (type.dtype != gramian.dtype && !is_half(type.dtype)) continue;
      const std::optional<NodeId> term = is_carry ? added_term(i) : outputs()[i];
      const auto factors = term ? factors_of(body_, *term, type.shape[0], gramian.dtype) : std::nullopt;
      if (!factors || factors->mask || factors->left.is_one_hot || factors->right.is_one_hot) continue;
      const std::int64_t size =
          body_[factors->left.node].type.size() + body_[factors->right.node].type.size();
      if (size >= type.size() / (is_carry ? loop_.length : 1)) continue;
      delayed_.push_back({i, outputs().size(), is_carry ? std::optional(total_of(i)) : std::nullopt});
      for (const Factor& factor : {factors->left, factors->right}) stack(factor.node, type.shape[0]);
    }
  }

  std::vector<NodeId> close() {
    loop_.body = std::make_shared<const Graph>(delayed_.empty() ? std::move(body_.graph()) : shorter_body());
    const NodeId id = outer_.add({procedure_, {}, inputs_});
    std::vector<NodeId> results;
    for (int i = 0; i < std::ssize(procedure_.results); ++i)
      results.push_back(outer_.add({Result{i}, procedure_.results[i], {id}}));
    for (const auto& [i, left, total] : delayed_) {
      results[i] = total ? summed(results[left], results[left + 1], *total)
                         : stacked(results[left], results[left + 1], types_[i]);
    }
    results.resize(types_.size());
    return results;
  }

 private:
  /// A result that is computed after the loop.
  struct Delayed {
    int position = 0;
    /// The result that stacks the left factor. The right one follows it.
    std::size_t left = 0;
    /// For a carry, a sum whose first input is the carry's start.
    std::optional<Node> total;
  };

  std::vector<NodeId>& outputs() { return body_.graph().outputs; }

  Node total_of(int carry) { return {body_[outputs()[carry]].operation, types_[carry], {inputs_[carry]}}; }

  /// What a step adds to a carry, if nothing else reads that carry.
  std::optional<NodeId> added_term(int carry) {
    std::vector<bool> reads;
    for (const Node& node : body_.graph().nodes) {
      const bool is_carry = node.is<Parameter>() && node.as<Parameter>()->position == carry;
      reads.push_back(is_carry || std::ranges::any_of(node.inputs, [&](NodeId id) { return reads[id]; }));
      if (reads.back() && node.is<Procedure, Check>()) return std::nullopt;
    }
    if (std::ranges::count_if(outputs(), [&](NodeId id) { return reads[id]; }) != 1) return std::nullopt;
    std::optional<NodeId> terms;
    for (NodeId id = outputs()[carry]; !reads[id] || !body_[id].is<Parameter>();) {
      Node sum = body_[id];
      if (!adds_floats(body_, sum) || reads[sum.inputs[0]] == reads[sum.inputs[1]]) return std::nullopt;
      if (reads[sum.inputs[1]]) std::swap(sum.inputs[0], sum.inputs[1]);
      id = sum.inputs[0];
      terms = terms ? body_.add({sum.operation, sum.type, {*terms, sum.inputs[1]}}) : sum.inputs[1];
    }
    return terms;
  }

  /// With the axes (step, row, group, term, line).
  void stack(NodeId factor, std::int64_t rows) {
    TensorType type = body_.type_of(factor);
    type.shape = {rows, type.shape.end()[-3], type.shape.end()[-2], type.shape.back()};
    outputs().push_back(body_.reshape(factor, type.shape));
    type.shape.insert(type.shape.begin(), loop_.length);
    procedure_.results.push_back(std::move(type));
  }

  /// Scalars take the places of the delayed results, so that the others keep their positions.
  Graph shorter_body() {
    GraphBuilder shorter;
    Graph step = shorter.rewritten(body_.graph(), [&](Node node) {
      if (const auto* view = node.as<View>()) return shorter.view(node.inputs[0], node.type.shape, view->map);
      const auto is_this = [&](const Delayed& own) {
        return own.total && own.position == node.as<Parameter>()->position;
      };
      const bool is_gone = node.is<Parameter>() && std::ranges::any_of(delayed_, is_this);
      return is_gone ? shorter.filled(Constant{}, node.type) : shorter.add(std::move(node));
    });
    for (const auto& [i, left, total] : delayed_) {
      const TensorType scalar{types_[i].dtype, {}};
      step.outputs[i] = step.size();
      step.nodes.push_back({total ? Operation(Parameter{i}) : Operation(Constant{}), scalar});
      procedure_.results[i] = total ? scalar : TensorType{scalar.dtype, {loop_.length}};
      if (total) inputs_[i] = outer_.filled(Constant{}, scalar);
    }
    return step;
  }

  NodeId product(NodeId left, NodeId right, const TensorType& type) {
    const int rank = outer_[left].type.rank();
    const NodeId matrices = outer_.product(outer_.swapped(left, rank - 2, rank - 1), right, {true});
    return converted_to(outer_, outer_.reshape(matrices, type.shape), type.dtype);
  }

  /// With the rows first, as the Jacobian will have them, the two exchanges of axes cancel.
  NodeId stacked(NodeId left, NodeId right, TensorType type) {
    std::swap(type.shape[0], type.shape[1]);
    left = outer_.swapped(left, 0, 1);
    return outer_.swapped(product(left, outer_.swapped(right, 0, 1), type), 0, 1);
  }

  NodeId summed(NodeId left, NodeId right, Node total) {
    for (NodeId* stack : {&left, &right}) {
      const Shape shape = outer_.shape_of(*stack);
      const NodeId by_rows = outer_.swapped(outer_.swapped(*stack, 0, 1), 1, 2);
      *stack = outer_.reshape(by_rows, {shape[1], shape[2], shape[0] * shape[3], shape[4]});
    }
    total.inputs.push_back(product(left, right, total.type));
    return outer_.add(std::move(total));
  }

  GraphBuilder& outer_;
  GraphBuilder& body_;
  Procedure procedure_;
  Loop& loop_;
  std::vector<NodeId> inputs_;
  /// Of the results as they were.
  std::vector<TensorType> types_;
  std::vector<Delayed> delayed_;
};

}  // namespace

std::vector<NodeId> add_before_products(GraphBuilder& outer, Node loop, GraphBuilder& body,
                                        const std::optional<TensorType>& gramian) {
  LoopFactors factors(outer, std::move(loop), body);
  if (gramian) factors.stack_factors(*gramian);
  return factors.close();
}

}  // namespace jacana::passes
