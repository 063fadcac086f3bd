#pragma once

#include "runtime/core/program.hpp"

namespace jacana::ops {

/// A small gather from a large constant of a loop. Transposed inside the loop, it would add to a whole copy
/// of that constant at every step; so its cotangents are stacked, and scattered once afterwards.
struct Lookup {
  std::size_t table = 0;  ///< Which input of the body.
  int axis = 0;
  Tensor positions;
  Tensor result;
};

/// Removes from `body` the lookups into its inputs marked `tables`. Their results are left for the caller to
/// supply.
std::vector<Lookup> extract_lookups(trace::Program& body, const trace::Mask& tables);

/// The cotangent of the table, from the positions and the cotangents of all steps.
Tensor scattered_steps(const Lookup& lookup, const TensorType& table, const Tensor& positions,
                       const Tensor& cotangents);

}  // namespace jacana::ops
