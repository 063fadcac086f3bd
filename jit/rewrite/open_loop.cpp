#include "jit/rewrite/open_loop.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "jit/analysis/traits.hpp"

namespace jacana::passes {

using namespace ir;

OpenLoop::OpenLoop(GraphBuilder& outer, const Node& node) : outer_(&outer) {
  const Procedure& procedure = *node.as<Procedure>();
  if (const auto* loop = std::get_if<Loop>(&procedure.kind)) counted_ = *loop;
  const int results = static_cast<int>(procedure.results.size());
  const int carries = counted_ ? counted_->carries : results;
  const int varying = carries + (counted_ ? counted_->sequences : 0);
  GraphBuilder step;
  std::vector<NodeId> parameters;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    operands_.push_back({i < carries   ? Kind::carry
                         : i < varying ? Kind::sequence
                                       : Kind::constant,
                         node.inputs[i]});
    parameters.push_back(step.add({Parameter{i}, parameter_type(operands_[i])}));
  }
  const std::vector<const Graph*> bodies = bodies_of(procedure);
  if (!counted_) conditions_ = {splice(step, *bodies[0], parameters)[bodies[0]->outputs[0]]};
  const std::vector<NodeId> renamed = splice(step, *bodies.back(), parameters);
  for (int i = 0; i < results; ++i) {
    const NodeId output = renamed[bodies.back()->outputs[i]];
    if (i < carries) operands_[i].next = output;
    outcomes_.push_back(i < carries ? Outcome{false, i} : Outcome{true, output});
  }
  step_ = std::move(step.graph());
}

TensorType OpenLoop::parameter_type(const Operand& operand) const {
  TensorType type = outer_->type_of(operand.outer);
  if (operand.kind == Kind::sequence) type.shape.erase(type.shape.begin());
  return type;
}

std::vector<NodeId> OpenLoop::splice(GraphBuilder& step, const Graph& source,
                                     const std::vector<NodeId>& parameters) {
  std::vector<NodeId> renamed;
  for (Node node : source.nodes) {
    node.type.device = Device::any;
    for (NodeId& input : node.inputs) input = renamed[input];
    const auto* parameter = node.as<Parameter>();
    renamed.push_back(parameter != nullptr ? parameters[parameter->position] : step.add(std::move(node)));
  }
  return renamed;
}

std::vector<std::uint64_t> OpenLoop::fingerprints() const {
  std::vector<std::int64_t> hashes;
  for (const Node& node : step_.nodes) {
    Key key;
    if (const auto* parameter = node.as<Parameter>()) {
      const Operand& operand = operands_[parameter->position];
      key = {static_cast<int>(operand.kind), operand.outer};
    } else {
      encode(node.operation, node.type, key);
    }
    for (const NodeId input : node.inputs) key.push_back(hashes[input]);
    hashes.push_back(static_cast<std::int64_t>(KeyHash()(key)));
  }
  const std::int64_t steps = counted_ ? counted_->length : hashes[conditions_[0]];
  std::vector<std::uint64_t> prints;
  for (const Operand& operand : operands_) {
    // Unrelated loops may well count alike.
    if (operand.kind == Kind::carry && is_inexact(step_[operand.next].type.dtype))
      prints.push_back(
          KeyHash()({steps, counted_ && counted_->reverse, operand.outer, hashes[operand.next]}));
  }
  return prints;
}

bool OpenLoop::absorb(const OpenLoop& other) {
  if (counted_.has_value() != other.counted_.has_value()) return false;
  if (counted_ &&
      (counted_->length != other.counted_->length || counted_->reverse != other.counted_->reverse))
    return false;
  OpenLoop both = *this;
  const int nodes = step_.size();
  const int operands = static_cast<int>(operands_.size());
  for (Node node : other.step_.nodes) {
    for (NodeId& input : node.inputs) input += nodes;
    if (auto* parameter = std::get_if<Parameter>(&node.operation)) parameter->position += operands;
    both.step_.nodes.push_back(std::move(node));
  }
  for (const auto& [kind, outer, next] : other.operands_)
    both.operands_.push_back({kind, outer, next + nodes});
  for (const auto& [stacked, source] : other.outcomes_)
    both.outcomes_.push_back({stacked, source + (stacked ? nodes : operands)});
  for (const NodeId condition : other.conditions_) both.conditions_.push_back(condition + nodes);
  both.merge_equal_operands();
  if (!counted_ && both.conditions_.front() != both.conditions_.back()) return false;
  *this = std::move(both);
  return true;
}

std::pair<Graph, std::vector<NodeId>> OpenLoop::step_with(const std::vector<int>& leaders) const {
  GraphBuilder step;
  std::vector<NodeId> parameters;
  parameters.reserve(leaders.size());
  for (const int leader : leaders)
    parameters.push_back(step.add({Parameter{leader}, parameter_type(operands_[leader])}));
  std::vector<NodeId> renamed = splice(step, step_, parameters);
  return {std::move(step.graph()), std::move(renamed)};
}

/// Carries that start equal are taken to stay so, until their next values show otherwise.
std::vector<int> OpenLoop::equal_operands() const {
  constexpr int most_rounds = 16;
  const auto partition = [&](const auto& tell_apart) {
    std::map<std::tuple<Kind, NodeId, std::pair<int, NodeId>>, int> first;
    std::vector<int> leaders;
    for (int i = 0; i < std::ssize(operands_); ++i) {
      const Operand& operand = operands_[i];
      const std::pair<int, NodeId> difference = operand.kind == Kind::carry ? tell_apart(i) : std::pair(0, 0);
      leaders.push_back(first.try_emplace({operand.kind, operand.outer, difference}, i).first->second);
    }
    return leaders;
  };
  std::vector<int> apart = partition([](int i) { return std::pair(i, 0); });
  std::vector<int> leaders = partition([](int /*i*/) { return std::pair(0, 0); });
  for (int round = 0; round < most_rounds && leaders != apart; ++round) {
    const std::vector<NodeId> renamed = step_with(leaders).second;
    std::vector<int> finer =
        partition([&](int i) { return std::pair(leaders[i], renamed[operands_[i].next]); });
    if (finer == leaders) return leaders;
    leaders = std::move(finer);
  }
  return apart;
}

/// An operand that another stands for stays as a constant that nothing reads.
void OpenLoop::merge_equal_operands() {
  const std::vector<int> leaders = equal_operands();
  std::vector<NodeId> renamed;
  std::tie(step_, renamed) = step_with(leaders);
  for (int i = 0; i < std::ssize(operands_); ++i) {
    Operand& operand = operands_[i];
    if (leaders[i] != i) operand.kind = Kind::constant;
    operand.next = operand.kind == Kind::carry ? renamed[operand.next] : 0;
  }
  for (auto& [stacked, source] : outcomes_) source = stacked ? renamed[source] : leaders[source];
  for (NodeId& condition : conditions_) condition = renamed[condition];
}

void OpenLoop::reduce_carries() {
  merge_equal_operands();
  for (int i = 0; i < std::ssize(operands_); ++i) {
    if (operands_[i].kind != Kind::carry) continue;
    const auto* next = step_[operands_[i].next].as<Parameter>();
    if (next != nullptr && next->position == i) operands_[i].kind = Kind::constant;
  }
}

void OpenLoop::hoist(const std::function<bool(NodeId)>& seeded) {
  constexpr int least_cost = 8;
  // A loop of one step is there to keep its work apart.
  if (counted_ && counted_->length < 2) return;
  // For each node that is the same at every step, the size of the largest operand that it comes from.
  std::vector<std::optional<std::int64_t>> source_size(step_.size());
  std::vector<bool> moves(step_.size());
  const auto is_invariant = [&](NodeId id) { return source_size[id].has_value(); };
  for (NodeId id = 0; id < step_.size(); ++id) {
    const Node& node = step_[id];
    if (const auto* parameter = node.as<Parameter>()) {
      const Operand& operand = operands_[parameter->position];
      if (operand.kind == Kind::constant && !seeded(operand.outer)) source_size[id] = node.type.size();
      continue;
    }
    if (node.is<Iota, Check, Procedure>() || !std::ranges::all_of(node.inputs, is_invariant)) continue;
    std::int64_t size = 0;
    for (const NodeId input : node.inputs) size = std::max(size, *source_size[input]);
    source_size[id] = size;
    const bool is_costly = node.is<Reduce, Cumulative, Contract, Scatter>() ||
                           (node.is<Elementwise>() && own_cost(step_, node) >= least_cost);
    moves[id] = is_costly && node.type.size() <= size;
  }

  std::vector<bool> copied = moves;
  for (NodeId id = step_.size() - 1; id >= 0; --id) {
    for (const NodeId input : step_[id].inputs) copied[input] = copied[input] || copied[id];
  }
  std::vector<NodeId> outside(step_.size());
  for (NodeId id = 0; id < step_.size(); ++id) {
    if (!copied[id]) continue;
    Node node = step_[id];
    for (NodeId& input : node.inputs) input = outside[input];
    const auto* parameter = node.as<Parameter>();
    outside[id] = parameter != nullptr ? operands_[parameter->position].outer : outer_->add(std::move(node));
    if (!moves[id]) continue;
    step_.nodes[id] = {Parameter{static_cast<int>(operands_.size())}, step_[id].type};
    operands_.push_back({Kind::constant, outside[id]});
  }
}

std::vector<NodeId> OpenLoop::close() const {
  std::vector<int> order(operands_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return operands_[i].kind; });
  GraphBuilder builder;
  std::vector<int> positions(order.size());
  std::vector<NodeId> parameters(order.size());
  std::vector<NodeId> inputs;
  for (const int i : order) {
    positions[i] = static_cast<int>(inputs.size());
    parameters[i] = builder.add({Parameter{positions[i]}, parameter_type(operands_[i])});
    inputs.push_back(operands_[i].outer);
  }
  const std::vector<NodeId> renamed = splice(builder, step_, parameters);
  Graph body = std::move(builder.graph());
  body.parameter_count = static_cast<int>(inputs.size());

  const int carries = static_cast<int>(std::ranges::count(operands_, Kind::carry, &Operand::kind));
  Procedure procedure;
  for (int i = 0; i < carries; ++i) {
    body.outputs.push_back(renamed[operands_[order[i]].next]);
    procedure.results.push_back(outer_->type_of(inputs[i]));
  }
  // The stack of the slices of a sequence is that sequence.
  const auto sequence_of = [&](NodeId id) {
    const auto* parameter = step_[id].as<Parameter>();
    const Operand* operand = parameter != nullptr ? &operands_[parameter->position] : nullptr;
    return operand != nullptr && operand->kind == Kind::sequence ? operand : nullptr;
  };
  std::map<NodeId, int> stacks;
  for (const auto& [stacked, source] : outcomes_) {
    if (!stacked || !counted_ || sequence_of(source) != nullptr) continue;
    if (!stacks.try_emplace(source, body.outputs.size()).second) continue;
    body.outputs.push_back(renamed[source]);
    Shape& shape = procedure.results.emplace_back(step_[source].type).shape;
    shape.insert(shape.begin(), counted_->length);
  }
  if (counted_) {
    const int sequences = static_cast<int>(std::ranges::count(operands_, Kind::sequence, &Operand::kind));
    procedure.kind = Loop{std::make_shared<const Graph>(std::move(body)), carries, sequences,
                          counted_->length, counted_->reverse};
  } else {
    Graph condition = body;
    condition.outputs = {renamed[conditions_[0]]};
    procedure.kind = While{std::make_shared<const Graph>(std::move(condition)),
                           std::make_shared<const Graph>(std::move(body))};
  }

  const NodeId loop = outer_->add({procedure, {}, inputs});
  std::vector<NodeId> results;
  for (const auto& [stacked, source] : outcomes_) {
    if (const Operand* sequence = stacked ? sequence_of(source) : nullptr) {
      results.push_back(sequence->outer);
      continue;
    }
    const int position = stacked ? stacks.at(source) : positions[source];
    results.push_back(stacked || position < carries
                          ? outer_->add({Result{position}, procedure.results[position], {loop}})
                          : inputs[position]);
  }
  return results;
}

}  // namespace jacana::passes
