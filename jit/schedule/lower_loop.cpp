#include <algorithm>

#include "jit/schedule/kernel_body.hpp"
#include "jit/schedule/lowering.hpp"
#include "jit/schedule/pipeline.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

constexpr ScalarFunction copy{"copy", 0, [](std::span<const Element> x, DType) { return x[0]; }};

/// Lowers a loop whose body is one kernel. If the body has long axes, the lanes run independent loops:
///
///     for outer..., in lanes:
///       carries = load
///       for step:  instances; store the slices; carries = next
///       store carries
class LoopLowering {
 public:
  LoopLowering(const Loop& loop, const ProcedureStep& step) : loop_(loop), graph_(optimized(*loop.body)) {
    // Each output gets a node of its own, so that none shares memory with an input or with another.
    first_output_ = graph_.size();
    for (NodeId& output : graph_.outputs) {
      graph_.nodes.push_back({Elementwise{&copy}, graph_[output].type, {output}});
      output = graph_.size() - 1;
    }
    fusion_ = fuse(graph_, {.flatten = false});
    places_.resize(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      // A carry that the body never reads is still loaded: it is the result of a loop of no steps.
      const NodeId owner = is_carry(id) ? id : fusion_.storage[id];
      if (owner >= 0) places_[id] = place_of(owner, step);
    }
  }

  bool is_one_kernel() const {
    if (fusion_.groups.size() != 1 || !graph_.index_checks.empty()) return false;
    const Group& group = fusion_.groups[0];
    // With no carry to keep in registers, a long body is better run slice by slice, in the order of memory.
    if (loop_.carries == 0 && !group.nest.extents.empty()) return false;
    return std::ranges::all_of(group.writes,
                               [&](const Write& write) { return write.destination >= first_output_; }) &&
           std::ranges::all_of(group.instances,
                               [&](InstanceId id) { return reads_own_lane(fusion_.instances[id]); });
  }

  Launch run() {
    const Group& group = fusion_.groups[0];
    KernelBody body(graph_, fusion_, group, places_);
    Addressing& addressing = body.addressing();
    const auto loops = static_cast<int>(group.nest.extents.size());
    for (int loop = 0; loop < loops; ++loop) body.open_loop(loop, loop == 0);

    std::vector<Element> cells(group.writes.size());
    for_each_carry([&](std::size_t i, const Write& write) {
      const NodeId initial = write.destination - first_output_;
      cells[i] = body.cell(addressing.load(body.target(write, initial), graph_[initial].type.dtype));
    });
    const Scalar counter = body.open_counter(loop_.length, false);
    addressing.bind_step(loop_.reverse ? addressing.number(loop_.length - 1) - counter : counter);
    for (const InstanceId id : group.instances) {
      if (is_carry(fusion_.instances[id].node))
        body.provide(id, body.get(cells[write_for(fusion_.instances[id])]));
    }
    body.record_instances();
    for (const Write& write : group.writes) {
      if (!carries(write)) addressing.store(body.target(write, write.destination), body.term_of(write)[0]);
    }
    for_each_carry([&](std::size_t i, const Write& write) { body.set(cells[i], body.term_of(write)[0]); });
    body.builder().end_loop();
    for_each_carry([&](std::size_t i, const Write& write) {
      addressing.store(body.target(write, write.destination), body.get(cells[i]));
    });

    for (int loop = 0; loop < loops; ++loop) body.builder().end_loop();
    Launch launch = body.finish(static_cast<double>(loop_.length));
    launch.independent_extents = group.nest.extents;
    return launch;
  }

 private:
  Place place_of(NodeId id, const ProcedureStep& step) const {
    const std::int64_t size = graph_[id].type.size();
    if (id >= first_output_)
      return {step.results[id - first_output_], id - first_output_ < loop_.carries ? 0 : size};
    if (!graph_[id].is<Parameter>()) return {};
    return {step.inputs[id], id >= loop_.carries && id < loop_.carries + loop_.sequences ? size : 0};
  }

  bool is_carry(NodeId id) const { return id < loop_.carries; }
  bool carries(const Write& write) const { return write.destination - first_output_ < loop_.carries; }

  template <class Visit>
  void for_each_carry(Visit visit) const {
    const std::vector<Write>& writes = fusion_.groups[0].writes;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      if (carries(writes[i])) visit(i, writes[i]);
    }
  }

  /// The write that gives this instance of a carry its next value, or the number of writes.
  std::size_t write_for(const Instance& instance) const {
    const std::vector<Write>& writes = fusion_.groups[0].writes;
    const auto matches = [&](const Write& write) {
      return write.destination == first_output_ + instance.node && write.index == instance.index &&
             !instance.flat;
    };
    return std::ranges::find_if(writes, matches) - writes.begin();
  }

  /// A carry is in registers, so only the lane that holds an element can read it.
  bool reads_own_lane(const Instance& instance) const {
    if (is_carry(instance.node)) return write_for(instance) < fusion_.groups[0].writes.size();
    NodeId read = instance.node;
    if (graph_[read].is<Gather>()) read = graph_[read].inputs[0];
    if (graph_[read].is<View>() && fusion_.storage[read] < 0) read = graph_[read].inputs[0];
    return fusion_.storage[read] < 0 || !is_carry(fusion_.storage[read]);
  }

  const Loop& loop_;
  /// Its first nodes are its parameters, in order.
  Graph graph_;
  NodeId first_output_ = 0;
  Fusion fusion_;
  std::vector<Place> places_;
};

}  // namespace

std::optional<Launch> lower_loop(const Loop& loop, const ProcedureStep& step) {
  LoopLowering lowering(loop, step);
  if (!lowering.is_one_kernel()) return std::nullopt;
  return lowering.run();
}

}  // namespace jacana::passes
