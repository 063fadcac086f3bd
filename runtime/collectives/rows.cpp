#include "runtime/collectives/rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/distribute.hpp"
#include "runtime/collectives/exchange.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::distribute {

std::int64_t agreed_chunk(const trace::Program& row, std::int64_t own) {
  if (std::ranges::none_of(row.equations, trace::does_more_than_print)) return own;
  return std::ranges::min(counts_of_all("a Jacobian through collectives, choosing its chunk size", own));
}

Tensors shared_rows(const trace::Program& row, std::int64_t count, const RowStacker& stack) {
  if (size() == 1) return stack(0, count);
  if (std::ranges::any_of(row.equations, trace::does_more_than_print)) {
    throw ValueError(
        "distribute.jacobian: the derivative passes through a collective, but each rank computes other rows. "
        "Use jacobian, or keep the collective outside.");
  }
  const Shares shares = even_shares(count);
  const std::int64_t own = own_count(shares);
  // An empty share is cut from a row, so that a further derivative reaches the exchange on every rank.
  Tensors results = own > 0 ? stack(own_start(shares), own) : stack(0, 1);
  for (Tensor& result : results) {
    const std::string purpose = fmt::format("distribute.jacobian, for {} rows or columns of {}", count,
                                            to_string(trace::member_type(result)));
    result = gathered(purpose, ops::slice(result, 0, 0, own), shares);
  }
  return results;
}

}  // namespace jacana::distribute
