#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/ops/einsum.hpp"

namespace jacana::ops {
namespace {

using Pair = std::pair<std::size_t, std::size_t>;

/// The search takes 3^n steps.
constexpr std::size_t most_searched = 7;

double size_of(const LabelSet& labels, const Shape& extents) {
  double size = 1;
  for (Label label = 0; label < label_count; ++label) {
    if (labels[label]) size *= static_cast<double>(extents[label]);
  }
  return size;
}

Pair searched(const std::vector<LabelSet>& factors, const LabelSet& output, const Shape& extents) {
  struct Plan {
    LabelSet labels;
    double cost = 0;
    unsigned first_pair = 0;
  };
  // Indexed by subsets of the factors, as bits.
  const unsigned all = (1U << factors.size()) - 1;
  std::vector<Plan> plans(all + 1);
  for (unsigned set = 1; set <= all; ++set) {
    plans[set].labels = plans[set & (set - 1)].labels | factors[std::countr_zero(set)];
  }
  const auto kept = [&](unsigned set) { return plans[set].labels & (output | plans[all ^ set].labels); };
  for (unsigned set = 1; set <= all; ++set) {
    Plan& plan = plans[set];
    for (unsigned left = (set - 1) & set; left > (set ^ left); left = (left - 1) & set) {
      const Plan& a = plans[left];
      const Plan& b = plans[set ^ left];
      const double cost = a.cost + b.cost + size_of(kept(left) | kept(set ^ left), extents);
      if (plan.first_pair != 0 && !(cost < plan.cost)) continue;
      plan.cost = cost;
      plan.first_pair = std::popcount(set) == 2 ? set : std::max(a.first_pair, b.first_pair);
    }
  }
  return {std::countr_zero(plans[all].first_pair), std::bit_width(plans[all].first_pair) - 1};
}

Pair greedy(const std::vector<LabelSet>& factors, const LabelSet& output, const Shape& extents) {
  LabelSet once;
  LabelSet twice;
  LabelSet thrice;
  for (const LabelSet& labels : factors) {
    thrice |= twice & labels;
    twice |= once & labels;
    once |= labels;
  }
  Pair best{0, 1};
  // An outer product comes last, however small: it makes every later step dearer.
  std::pair least{true, std::numeric_limits<double>::infinity()};
  for (std::size_t j = 1; j < factors.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const LabelSet shared = factors[i] & factors[j];
      const LabelSet kept = (factors[i] ^ factors[j]) | (shared & (output | thrice));
      const std::pair growth{shared.none(), size_of(kept, extents) - size_of(factors[i], extents) -
                                                size_of(factors[j], extents)};
      if (growth < least) {
        least = growth;
        best = {i, j};
      }
    }
  }
  return best;
}

}  // namespace

Pair first_pair(const std::vector<LabelSet>& factors, const LabelSet& output, const Shape& extents) {
  if (factors.size() == 2) return {0, 1};
  return (factors.size() <= most_searched ? searched : greedy)(factors, output, extents);
}

}  // namespace jacana::ops
