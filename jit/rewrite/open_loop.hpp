#pragma once

#include <functional>
#include <map>

#include "jit/graph/graph_builder.hpp"

namespace jacana::passes {

/// A `Loop` or a `While`, taken apart so that it can be rewritten. The condition of a `While` is one more
/// result of its step.
class OpenLoop {
 public:
  /// The inputs of `node` are nodes of `outer`.
  OpenLoop(GraphBuilder& outer, const ir::Node& node);

  /// A hash for each floating-point carry. Loops that could share that carry have the same.
  std::vector<std::uint64_t> fingerprints() const;

  /// Takes on the work of a loop that does not depend on this one, nor this on it; its results follow the
  /// present ones. False if the two may not take the same steps.
  bool absorb(const OpenLoop& other);
  /// Keeps one of the carries that are equal at every step, and turns those that never change into constants.
  void reduce_carries();
  /// `seeded` says whether a node of the outer graph is a formula that folds inside the loop.
  void hoist(const std::function<bool(ir::NodeId)>& seeded);
  /// Multiplies the whole of a sequence by a fixed matrix before the loop, if each step would read that
  /// matrix for a few rows. A fixed matrix that stays is transposed or computed once.
  void hoist_products(const std::function<bool(ir::NodeId)>& seeded);

  /// Adds the loop to the outer graph, and returns the nodes of its results.
  std::vector<ir::NodeId> close() const;
  /// The same, but such a product that is only stacked runs after the loop, for all steps at once.
  std::vector<ir::NodeId> close_before_products(const std::function<bool(ir::NodeId)>& seeded);

 private:
  enum class Kind : std::uint8_t { carry, sequence, constant };
  /// A node of the step is the same at every step, or can be computed for all steps before the loop, or not.
  enum class Timing : std::uint8_t { fixed, ahead, in_turn };

  /// Parameter i of the step stands for operand i.
  struct Operand {
    Kind kind = Kind::constant;
    ir::NodeId outer = 0;
    /// For a carry, its next value in the step.
    ir::NodeId next = 0;
  };
  /// The last value of an operand, or the stack of a node of the step.
  struct Outcome {
    bool stacked = false;
    int source = 0;
  };

  ir::TensorType parameter_type(const Operand& operand) const;
  /// Copies a graph into `step`, with `parameters` in place of its own. Returns what each node has become.
  static std::vector<ir::NodeId> splice(GraphBuilder& step, const ir::Graph& source,
                                        const std::vector<ir::NodeId>& parameters);
  /// For each operand, the first one that is equal to it at every step.
  std::vector<int> equal_operands() const;
  /// The step with each operand replaced by its leader, and what each node has become.
  std::pair<ir::Graph, std::vector<ir::NodeId>> step_with(const std::vector<int>& leaders) const;
  void merge_equal_operands();
  std::vector<Timing> timings(const std::function<bool(ir::NodeId)>& seeded) const;
  /// Adds nodes of the step to the outer graph, with a first axis for the steps unless they are fixed.
  /// `outside` has what they have become.
  void compute_outside(std::vector<ir::NodeId> wanted, const std::vector<Timing>& timings,
                       std::map<ir::NodeId, ir::NodeId>& outside) const;

  GraphBuilder* outer_;
  /// Absent for a `While`. Only its length and its direction count.
  std::optional<ir::Loop> counted_;
  ir::Graph step_;
  std::vector<Operand> operands_;
  std::vector<Outcome> outcomes_;
  /// Of a `While`, and of each that it has absorbed.
  std::vector<ir::NodeId> conditions_;
};

}  // namespace jacana::passes
