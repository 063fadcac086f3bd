#pragma once

#include "jacana/tensor.hpp"

/// How the choices of the cost model reach `explain`.
namespace jacana::autodiff {

/// The same tensors, for which `explain` shows this line.
Tensors noted(Tensors results, std::string note);

/// As in "1.5 MB".
std::string bytes_text(double bytes);

}  // namespace jacana::autodiff
