#pragma once

#include <limits>
#include <vector>

namespace jacana::ops {

/// A directed graph with capacities, for a minimum cut between its supplies and its sink.
class FlowNetwork {
 public:
  static constexpr int sink = 0;
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  int add_node();
  void add_edge(int from, int to, double capacity);
  /// An edge from the source. Its capacity must be finite.
  void supply(int node, double capacity) { excess_[node] += capacity; }

  /// For each node, whether it is on the sink's side. That side is as small as it can be. The time is linear,
  /// so in a very tangled network the cut may not be the least; but it crosses no unbounded edge.
  std::vector<bool> sink_side();

 private:
  struct Edge {
    int to = 0;
    double room = 0;
  };

  /// The nodes that can send more to the sink, nearest first. Sets `distance_`, to -1 for the others.
  std::vector<int> search_from_sink();

  /// An edge and its opposite differ in the last bit of their numbers.
  std::vector<Edge> edges_;
  std::vector<std::vector<int>> leaving_{1};
  std::vector<double> excess_ = {0};
  std::vector<int> distance_;
};

}  // namespace jacana::ops
