#pragma once

#include "jacana/indexing.hpp"
#include "tools/python/bridge.hpp"

/// What Tensor and Variable have in common. A Variable is read afresh for each use.
namespace jacana::python {

/// The operators and indexing, without the empty slot that ends a list.
std::vector<PyType_Slot> operand_slots();
/// `+=` and its like, for Tensor.
std::vector<PyType_Slot> in_place_slots();
/// Attributes, conversions and printing.
void add_operand_methods(nb::handle type);

void add_numpy_protocols(nb::handle type);
/// Those of NumPy's arrays.
void add_numpy_methods(nb::handle type);
/// Hides those methods from NumPy itself, unless something is recording.
PyObject* get_operand_attribute(PyObject* self, PyObject* name);

/// `self` is a Tensor or a Variable.
Tensor value_of(nb::handle self);
/// The same, for a use that computes with it.
Tensor operand_of(nb::handle self);

/// The ways that a value leaves the library without being asked for by name.
enum class Conversion : std::uint8_t { number, array, array_copy, dlpack, pickle };
/// The value of `self`, unless the conversion would drop a derivative. `name` starts the error.
Tensor value_leaving(nb::handle self, Conversion conversion, std::string_view name);
/// What stands between the brackets of `x[key]`.
std::vector<Subscript> subscripts_of(nb::handle key);

}  // namespace jacana::python
