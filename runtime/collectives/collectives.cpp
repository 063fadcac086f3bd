#include <fmt/core.h>

#include "jacana/distribute.hpp"
#include "runtime/collectives/reduce.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana::distribute {

Tensor all_reduce(const Tensor& x, std::string_view op) {
  const auto by = [&](Fold fold, ops::Domain domain) {
    return reduced(fmt::format("all_reduce ({})", op), ops::promote("all_reduce", domain, {x})[0], fold);
  };
  if (op == "sum") return by(sum_of, ops::Domain::any);
  if (op == "mean") return by(mean_of, ops::Domain::inexact);
  if (op == "prod") return by(product_of, ops::Domain::any);
  if (op == "min") return by(least_of, ops::Domain::ordered);
  if (op == "max") return by(greatest_of, ops::Domain::ordered);
  throw ValueError(
      fmt::format("all_reduce: the op '{}' is unknown. Choose sum, mean, prod, min or max.", op));
}

Tensor all_gather(const Tensor& x) { return stacked("all_gather", x); }

Tensor broadcast(const Tensor& x, int root) {
  if (root < 0 || root >= size())
    throw ValueError(fmt::format("broadcast: the root is {}, but the ranks are 0 to {}.", root, size() - 1));
  return copied_from(root, fmt::format("broadcast (root {})", root), x);
}

}  // namespace jacana::distribute
