#include "jit/rewrite/sinking.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/analysis/in_place.hpp"
#include "jit/analysis/layout.hpp"
#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {
namespace {

using namespace ir;
using Body = std::shared_ptr<const Graph>;

class Sinker {
 public:
  /// The bodies take the inputs from `first_passed` on; those from `first_fixed` on are the same at each
  /// step.
  Sinker(const Graph& graph, const std::vector<Traits>& traits, const std::vector<NodeId>& inputs,
         int first_passed, int first_fixed)
      : graph_(graph), traits_(traits), inputs_(inputs.begin(), inputs.begin() + first_passed) {
    for (int i = first_passed; i < first_fixed; ++i) operands_.push_back(add_parameter(inputs[i]));
    for (int i = first_fixed; i < std::ssize(inputs); ++i) pass_sources(inputs[i]);
    prelude_.parameter_count = prelude_.size();
    for (int i = first_fixed; i < std::ssize(inputs); ++i) operands_.push_back(clone(inputs[i]));
  }

  const std::vector<NodeId>& inputs() const { return inputs_; }

  void rewrite(Body& body) const {
    GraphBuilder builder;
    builder.graph() = prelude_;
    std::vector<Traits> traits;
    const auto is_sunk_padding = [&](NodeId id) {
      return id < prelude_.size() && prelude_[viewed_node(prelude_, id)].is<Pad>();
    };
    Graph result = builder.rewritten(*body, [&](Node node) {
      const auto* parameter = node.as<Parameter>();
      // An update in place is only recognised if its mask has gone all the way in.
      if (node.is<Procedure>() && std::ranges::any_of(node.inputs, is_sunk_padding)) {
        for (auto id = static_cast<NodeId>(traits.size()); id < builder.graph().size(); ++id)
          traits.push_back(traits_of(builder.graph(), builder[id], traits));
        sink_operands(builder.graph(), traits, node);
      }
      if (parameter == nullptr) return builder.add(std::move(node));
      // Of a sequence, the body sees one slice.
      builder.graph().nodes[operands_[parameter->position]].type = node.type;
      return operands_[parameter->position];
    });
    result.parameter_count = prelude_.parameter_count;
    body = std::make_shared<const Graph>(std::move(result));
  }

 private:
  bool sinks(NodeId id) const {
    const Node& node = graph_[id];
    if (traits_[id].formula && traits_[id].inline_cost <= cheap_formula) return true;
    if (!node.is<View>()) return false;
    // A small piece of a large tensor that need not be stored is better computed once.
    return traits_[node.inputs[0]].always_stored ||
           8 * node.type.size() >= 7 * graph_[node.inputs[0]].type.size();
  }

  NodeId add_parameter(NodeId id) {
    inputs_.push_back(id);
    prelude_.nodes.push_back({Parameter{prelude_.size()}, graph_[id].type});
    return prelude_.size() - 1;
  }

  // These two recurse no deeper than a cheap formula is.
  void pass_sources(NodeId id) {
    if (!sinks(id)) {
      if (!copies_.contains(id)) copies_.emplace(id, add_parameter(id));
      return;
    }
    for (const NodeId input : graph_[id].inputs) pass_sources(input);
  }

  NodeId clone(NodeId id) {
    if (const auto entry = copies_.find(id); entry != copies_.end()) return entry->second;
    Node node = graph_[id];
    for (NodeId& input : node.inputs) input = clone(input);
    prelude_.nodes.push_back(std::move(node));
    return copies_[id] = prelude_.size() - 1;
  }

  const Graph& graph_;
  const std::vector<Traits>& traits_;
  std::vector<NodeId> inputs_;
  /// The new parameters, and then the nodes that were moved in.
  Graph prelude_;
  /// What each old parameter has become.
  std::vector<NodeId> operands_;
  std::unordered_map<NodeId, NodeId> copies_;
};

}  // namespace

void sink_operands(const Graph& graph, const std::vector<Traits>& traits, Node& procedure) {
  const auto sink = [&](int first_passed, int first_fixed, std::initializer_list<Body*> bodies) {
    const Sinker sinker(graph, traits, procedure.inputs, first_passed, first_fixed);
    for (Body* body : bodies) sinker.rewrite(*body);
    procedure.inputs = sinker.inputs();
  };
  std::visit(Overloaded{
                 [&](Loop& loop) { sink(0, loop.carries + loop.sequences, {&loop.body}); },
                 [&](While& loop) {
                   sink(0, static_cast<int>(loop.body->outputs.size()), {&loop.condition, &loop.body});
                 },
                 [&](Branch& branch) { sink(1, 1, {&branch.if_true, &branch.if_false}); },
                 [](Call& /*call*/) {},
             },
             std::get<Procedure>(procedure.operation).kind);
}

}  // namespace jacana::passes
