#pragma once

#include "tools/python/bridge.hpp"
#include "tools/table/class.hpp"

/// `pickle` and `copy`. A transformed function, an optimizer and the like are stored as their recipe: the
/// call that made them.
namespace jacana::python {

nb::object recipe_of(nb::handle callable, const nb::tuple& positional, const nb::dict& keywords);
/// That of an instance, or null.
nb::handle recipe_in(nb::handle instance);
/// What `__reduce__` gives to make that call again. Throws for null.
nb::tuple reduced_call(nb::handle recipe);

void add_pickling(nb::handle type, const tools::Class& native);
/// For a named tuple that is made when it is first returned, and so cannot be imported.
void add_record_pickling(nb::handle type);
/// Stored pickles name these functions.
void add_unpicklers(nb::module_& module);

}  // namespace jacana::python
