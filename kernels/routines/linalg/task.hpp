#pragma once

#include <cstdint>
#include <span>

/// Dense linear algebra on one matrix at a time, in double precision.
namespace jacana::kernels::linalg {

/// A dense row-major matrix. A vector is one row, and a scalar one element.
template <class Pointer>
struct Block {
  Pointer data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};
using Input = Block<const void*>;
using Output = Block<void*>;

struct Task {
  /// Whether matrices hold complex numbers. Singular values, logarithms and the values of `eigh` never do.
  bool complex = false;
  std::span<const Input> in;
  std::span<const Output> out;
};

using Kernel = void (*)(const Task&);

}  // namespace jacana::kernels::linalg
