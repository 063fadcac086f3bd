#pragma once

#include "jacana/function.hpp"

namespace jacana {

struct ExportOptions {
  /// For the header, one for each example. By default they are argument0, argument1 and so on.
  std::vector<std::string> names;
};

/// Writes `f`, for tensors shaped and typed like the examples, as C99 that needs no library. A path that ends
/// in "name.c" gets the function `name`, and "name.h" beside it declares that. What `f` closes over is
/// constant.
///
/// Throws `ValueError`, and writes nothing, if `f` uses a Variable or anything that is not generated code.
void export_c(const Function& f, const Tensors& examples, const std::string& path,
              const ExportOptions& options = {});

}  // namespace jacana
