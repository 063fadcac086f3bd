#pragma once

#include "tools/table/class.hpp"

/// All that Python and the driver offer by name.
namespace jacana::tools {

/// Functions, classes, dtypes and constants. A name with a dot belongs to a namespace.
std::vector<Named> public_names();

/// Those whose names start with an underscore cannot be reached by name.
const std::vector<std::shared_ptr<const Class>>& classes();

/// An attribute of a tensor.
struct Property {
  const char* name;
  Value (*get)(const Tensor&);
  const char* doc;
};
std::span<const Property> tensor_properties();

}  // namespace jacana::tools
