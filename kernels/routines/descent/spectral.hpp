#pragma once

#include "kernels/routines/descent/dense.hpp"

/// Weights that come from the Gramian's eigenvalues.
namespace jacana::kernels::descent {

/// Weights that sum to 1 and give a direction at equal angles to all rows. `epsilon` is that of the dtype in
/// which the Gramian was computed.
Vector imtlg(Square gramian, double epsilon);

enum class CommonScale : std::uint8_t { least, median, mean };

/// Gives all principal components of the rows one length, and combines the rows by `preference`.
Vector aligned_mtl(Square gramian, Values preference, CommonScale scale);

}  // namespace jacana::kernels::descent
