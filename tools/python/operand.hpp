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

/// `self` is a Tensor or a Variable.
Tensor value_of(nb::handle self);
/// What stands between the brackets of `x[key]`.
std::vector<Subscript> subscripts_of(nb::handle key);

}  // namespace jacana::python
