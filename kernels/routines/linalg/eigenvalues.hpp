#pragma once

#include "kernels/routines/linalg/task.hpp"

namespace jacana::kernels::linalg {

/// Which derivatives an eigenvalue has, up to rounding. The kernel stores it as a double.
enum class Derivatives : std::uint8_t {
  all,
  of_value,  ///< It is simple, but its vector is not differentiated because another eigenvalue is defective.
  none,      ///< It is repeated.
};

/// (A, the epsilon of the dtype that A came in) -> (complex eigenvalues, by real and then imaginary part, and
/// optionally right eigenvectors V, left ones L with L^H V = I, and a row of `Derivatives`). The columns of V
/// have no fixed length. NaN unless A is finite.
void eig(const Task& task);

}  // namespace jacana::kernels::linalg
