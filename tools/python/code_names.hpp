#pragma once

#include "tools/python/bridge.hpp"

namespace jacana::python {

/// A name that a function reads. The strings belong to its code.
struct NameRead {
  enum class Kind : std::uint8_t {
    global,
    cell,
    attribute,
    method,      ///< An attribute that is called at once.
    text,        ///< A string constant, which `getattr` may be given.
    built_text,  ///< An f-string. It has no name.
  };

  Kind kind;
  PyObject* name;
  /// It is an attribute of what the read before it gave.
  bool continues = false;
};

/// Those of a code object in their order, then those of the functions and comprehensions within it.
/// A counter that is only raised, as in `calls += 1`, does not count as read.
std::vector<NameRead> names_read_by(nb::handle code);

}  // namespace jacana::python
