#pragma once

#include <string>

#include "runtime/core/tensor_data.hpp"

/// The primitives that move slices of a tensor's first axis between ranks. They do no arithmetic. With one
/// rank they give their input.
///
/// A `purpose` is compared between the ranks before anything is sent, so it must tell all types and counts.
namespace jacana::distribute {

/// A number of slices for each rank.
using Shares = std::vector<std::int64_t>;

/// The first ranks get one more if they must.
Shares even_shares(std::int64_t count);
Shares same_for_all(std::int64_t count);
std::int64_t total_of(const Shares& shares);
/// Where this rank's share begins, and its length.
std::int64_t own_start(const Shares& shares);
std::int64_t own_count(const Shares& shares);

/// Each rank's `count`. It runs at once, even inside a trace.
Shares counts_of_all(const std::string& purpose, std::int64_t count);

/// All ranks' slices, in their order.
Tensor gathered(const std::string& purpose, const Tensor& x, const Shares& shares);
/// Sends consecutive runs of slices to the ranks, and joins those that they send.
Tensor exchanged(const std::string& purpose, const Tensor& x, const Shares& sent, const Shares& received);

// These two take a tensor of any shape, and add its type to the purpose.
Tensor stacked(const std::string& purpose, const Tensor& x);
Tensor copied_from(int root, const std::string& purpose, const Tensor& x);

/// As in "all_gather of float32(2, 3)".
std::string purpose_for(std::string_view operation, const Tensor& x);

}  // namespace jacana::distribute
