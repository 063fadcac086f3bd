#pragma once

#include <functional>

#include "runtime/variables/entries.hpp"

/// What Variables and checkpoints do differently when a Variable is mirrored.
namespace jacana::distribute {

/// Whether the slot holds the value of a mirrored Variable, and there are other ranks.
bool is_mirrored(const state::Slot& slot);

/// What all ranks assign when this one gives `value`, which has the Variable's shape and true dtype.
Tensor aggregated(std::string_view operation, const Variable& variable, const Tensor& value);

using ScatterRule = std::function<Tensor(const Tensor& base, const Tensor& indices, const Tensor& rows)>;
/// `scatter` for the indices and rows of all ranks, which may have different numbers of them.
/// The name must have static storage.
Tensor scattered_by_all(std::string_view operation, const Tensor& base, const Tensor& indices,
                        const Tensor& rows, const ScatterRule& scatter);

/// Calls `restore`, which fills these entries, once rank 0 is done with what it was writing. If it throws on
/// any rank, all throw and nothing changes. The mirrored entries end with rank 0's bits.
void restore_together(const state::Entries& entries, const std::function<void()>& restore);

}  // namespace jacana::distribute
