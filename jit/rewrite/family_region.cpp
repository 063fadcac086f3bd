#include "jit/rewrite/family_region.hpp"

#include <algorithm>

#include "jit/analysis/traits.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

class RegionWriter {
 public:
  RegionWriter(const Survey& survey, const std::vector<int>& owners, const Family& family,
               const std::set<NodeId>& members, const std::vector<NodeId>& exits)
      : survey_(survey), graph_(survey.graph), owners_(owners), family_(family) {
    for (const NodeId id : members)
      copies_[{id, family.members.at(id).result}] = copy(id, family.members.at(id));
    for (const NodeId id : exits)
      region_.graph.outputs.push_back(copies_.at({id, family.members.at(id).result}));
  }

  std::vector<NodeId> add_to(GraphBuilder& out, const std::vector<NodeId>& renamed) {
    std::vector<NodeId> operands;
    for (const auto& [id, step] : sources_) {
      IndexMap map(1, 1);
      map.coefficient(0, 0) = step;
      operands.push_back(step == 0 ? renamed[id]
                                   : out.view(renamed[id], {graph_[id].type.size() / step}, map));
    }
    return add_tiled(out, std::move(region_), operands);
  }

 private:
  NodeId append(Node node, Cut cut) {
    region_.graph.nodes.push_back(std::move(node));
    region_.cuts.push_back(std::move(cut));
    return region_.graph.size() - 1;
  }

  NodeId copy(NodeId id, const CutNode& cut) {
    Node node = graph_[id];
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      node.inputs[i] = tile_of(node.inputs[i], cut.operands[i]);
    return append(std::move(node), cut.result);
  }

  NodeId tile_of(NodeId id, const Cut& cut) {
    if (const auto known = copies_.find({id, cut}); known != copies_.end()) return known->second;
    ++depth_;
    const NodeId tile = copies_[{id, cut}] = first_tile_of(id, cut);
    --depth_;
    return tile;
  }

  NodeId first_tile_of(NodeId id, const Cut& cut) {
    const Node& node = graph_[id];
    if (node.is<Constant, Argument>() || (node.is<Iota>() && cut == Cut(cut.size())))
      return append(node, cut);
    if (node.is<Iota>()) return counted_tile(id, cut);
    // A product reads an operand in place through views, padding and a cast that widens it.
    const auto* elementwise = node.as<Elementwise>();
    const bool widens = elementwise != nullptr && elementwise->function->role == ScalarFunction::Role::cast &&
                        graph_[node.inputs[0]].type.bytes() < node.type.bytes();
    const bool is_cheap =
        node.is<View, Reshape, Pad>() || widens || is_scaling(node, cut) || survey_.is_formula(id);
    if (is_cheap && owners_[id] < 0 && depth_ <= most_formula_cost) {
      if (const std::optional<CutNode> parts = cut_by_result(graph_, id, cut, family_.extents))
        return copy(id, *parts);
    }
    return parameter(id, 0, node.type, cut);
  }

  /// Whether a node is one instruction away from one tensor, and each element lies in one tile.
  bool is_scaling(const Node& node, const Cut& cut) const {
    const auto holds_data = [&](NodeId input) { return !survey_.is_formula(input); };
    return node.is<Elementwise>() && has_all_digits(cut) && own_cost(graph_, node) <= 2 &&
           std::ranges::count_if(node.inputs, holds_data) == 1 && depth_ == 1;
  }

  NodeId parameter(NodeId id, std::int64_t step, const TensorType& type, const Cut& cut) {
    sources_.emplace_back(id, step);
    return append({Parameter{region_.graph.parameter_count++}, type}, cut);
  }

  /// A count is the start of each line, plus a count along the line. Only the starts need memory.
  NodeId counted_tile(NodeId id, const Cut& cut) {
    const TensorType& type = graph_[id].type;
    std::int64_t line = type.size();
    for (const DigitPlace& place : cut) line = place.axis < 0 ? line : place.inner;
    if (line == 1) return parameter(id, 0, type, cut);
    Cut by_line = cut;
    for (DigitPlace& place : by_line) place.inner /= line;
    const TensorType lines{type.dtype, {type.size() / line, line}};
    const auto along = [&](int axis, NodeId input) {
      IndexMap map(1, 2);
      map.coefficient(0, axis) = 1;
      return append({View{std::move(map)}, lines, {input}}, by_line);
    };
    const NodeId starts = along(0, parameter(id, line, {type.dtype, {lines.shape[0]}}, by_line));
    const NodeId steps = along(1, append({Iota{}, {type.dtype, {line}}}, Cut(cut.size())));
    return append({Reshape{}, type, {append({Elementwise{&tile_sum}, lines, {starts, steps}}, by_line)}},
                  cut);
  }

  const Survey& survey_;
  const Graph& graph_;
  const std::vector<int>& owners_;
  const Family& family_;
  TiledRegion region_{.extents = family_.extents, .length = family_.length};
  std::map<std::pair<NodeId, Cut>, NodeId> copies_;
  /// Of the calls of `tile_of`.
  int depth_ = 0;
  /// For each parameter, its node. If the step is positive, it takes only elements that far apart.
  std::vector<std::pair<NodeId, std::int64_t>> sources_;
};

}  // namespace

std::vector<NodeId> add_family_region(GraphBuilder& out, const std::vector<NodeId>& renamed,
                                      const Survey& survey, const std::vector<int>& owners,
                                      const Family& family, const std::set<NodeId>& members,
                                      const std::vector<NodeId>& exits) {
  return RegionWriter(survey, owners, family, members, exits).add_to(out, renamed);
}

}  // namespace jacana::passes
