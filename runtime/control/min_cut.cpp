#include "runtime/control/min_cut.hpp"

#include <algorithm>
#include <ranges>

namespace jacana::ops {

int FlowNetwork::add_node() {
  leaving_.emplace_back();
  excess_.push_back(0);
  return static_cast<int>(excess_.size()) - 1;
}

void FlowNetwork::add_edge(int from, int to, double capacity) {
  leaving_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, capacity});
  leaving_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

std::vector<int> FlowNetwork::search_from_sink() {
  distance_.assign(excess_.size(), -1);
  distance_[sink] = 0;
  std::vector<int> order = {sink};
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const int edge : leaving_[order[i]]) {
      const int neighbour = edges_[edge].to;
      if (distance_[neighbour] >= 0 || edges_[edge ^ 1].room <= 0) continue;
      distance_[neighbour] = distance_[order[i]] + 1;
      order.push_back(neighbour);
    }
  }
  return order;
}

/// Push-relabel in waves: each wave finds exact distances, and pushes all excess as far as it will go.
std::vector<bool> FlowNetwork::sink_side() {
  constexpr int most_waves = 100;
  std::vector<int> order = search_from_sink();
  const auto is_active = [&](int node) { return node != sink && excess_[node] > 0; };
  for (int wave = 0; wave < most_waves && std::ranges::any_of(order, is_active); ++wave) {
    for (const int node : std::views::reverse(order)) {
      for (const int edge : leaving_[node]) {
        if (!is_active(node)) break;
        const auto [to, room] = edges_[edge];
        if (distance_[to] != distance_[node] - 1) continue;
        const double amount = std::min(excess_[node], room);
        edges_[edge].room -= amount;
        edges_[edge ^ 1].room += amount;
        excess_[node] -= amount;
        excess_[to] += amount;
      }
    }
    order = search_from_sink();
  }
  std::vector<bool> side(excess_.size());
  for (const int node : order) side[node] = true;
  return side;
}

}  // namespace jacana::ops
