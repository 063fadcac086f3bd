#pragma once

#include "tools/table/value.hpp"

/// All that Python and the driver offer by name.
namespace jacana::tools {

/// Functions, dtypes and constants. A name with a dot belongs to a namespace.
std::vector<Named> public_names();

/// An attribute of `config`.
struct Setting {
  const char* name;
  Value (*get)();
  void (*set)(const Value&);
};
std::span<const Setting> settings();

/// An attribute of a tensor.
struct Property {
  const char* name;
  Value (*get)(const Tensor&);
};
std::span<const Property> tensor_properties();

}  // namespace jacana::tools
