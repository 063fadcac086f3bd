#pragma once

#include "tools/python/bridge.hpp"

namespace jacana::python {

/// A name that a function reads. The strings belong to its code.
struct NameRead {
  enum class Kind : std::uint8_t {
    global,
    attribute,
    method,  ///< An attribute that is called at once.
    text,    ///< A string constant, which `getattr` may be given.
  };

  Kind kind;
  PyObject* name;
  /// It is an attribute of what the read before it gave.
  bool continues = false;
};

/// Those of a code object in their order, then those of the functions and comprehensions within it.
std::vector<NameRead> names_read_by(nb::handle code);

}  // namespace jacana::python
