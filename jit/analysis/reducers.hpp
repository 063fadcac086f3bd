#pragma once

#include "jit/graph/graph.hpp"
#include "jit/kernel/element.hpp"

/// The arithmetic of reductions.
namespace jacana::passes {

/// The result for no elements.
ir::Constant identity_of(ir::Reducer reducer, DType dtype);

ir::Element constant_element(ir::ScalarBuilder& builder, const ir::Constant& constant, DType dtype);

/// The result for one term, which has two factors if the reducer is `dot`.
ir::Element first_term(const ir::Reduce& reduce, std::span<const ir::Element> term);
/// `total` with one more term.
ir::Element next_term(const ir::Reduce& reduce, const ir::Element& total, std::span<const ir::Element> term);

/// The totals of all lanes, combined.
ir::Element fold_lanes(ir::Reducer reducer, const ir::Element& totals);
/// In each lane of a warp, the terms up to and including its own, combined.
ir::Element scan_lanes(const ir::Reduce& reduce, ir::Element terms);
/// What the last active lane of a warp holds.
ir::Element last_lane(const ir::Element& x);

}  // namespace jacana::passes
