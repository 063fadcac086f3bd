#pragma once

#include "runtime/core/program.hpp"

/// What the Jacobian builder does differently over ranks. A `row` maps an index to one row or column.
namespace jacana::distribute {

/// The most rows that every rank can take at once, if they exchange anything while they compute one.
std::int64_t agreed_chunk(const trace::Program& row, std::int64_t own);

/// Stacks `count` rows, one or more, from `first`.
using RowStacker = std::function<Tensors(std::int64_t first, std::int64_t count)>;
/// All `count` rows, of which this rank computes its share.
Tensors shared_rows(const trace::Program& row, std::int64_t count, const RowStacker& stack);

}  // namespace jacana::distribute
