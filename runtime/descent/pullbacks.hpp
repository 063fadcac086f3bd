#pragma once

#include "jacana/jd.hpp"
#include "runtime/jacobian/tape_state.hpp"
#include "runtime/variables/state.hpp"

/// What `backward`, `mtl_backward` and `gramian` share.
namespace jacana::jd {

using jacana::detail::TapeState;

/// There must be an element, no tensor may come twice, and all must have derivatives.
void check_targets(std::string_view operation, std::string_view role, const Tensors& tensors);

autodiff::Origins origins_of(std::string_view operation, const TapeState& tape, const Variables& variables);

/// The trainable Variables from which a derivative reaches `targets` without crossing one of `stops`, in the
/// order of their first use.
Variables upstream_variables(const TapeState& tape, const Tensors& targets, const Tensors& stops = {});

/// Throws if a Variable has a `.jac` with another number of rows.
void check_row_counts(std::string_view operation, const Variables& variables, std::int64_t rows);
/// An undefined block is zero.
void add_to_jacs(const Variables& variables, const Tensors& blocks, std::int64_t rows,
                 state::Transaction& changes);

}  // namespace jacana::jd
