#include "tools/python/operand.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::python {
namespace {

using namespace nb::literals;

PyTypeObject* variable_type;

void construct(Variable* self, nb::handle value, nb::handle dtype, bool trainable) {
  const VariableOptions options{read_as<std::optional<DType>>(dtype, "Variable", "dtype"), trainable};
  const auto initial = read_as<Tensor>(value, "Variable", "value");
  const tools::Unlocked unlocked;
  std::construct_at(self, initial, options);
}

template <const Variable& (Variable::*update)(const Tensor&) const>
nb::object assign(nb::pointer_and_handle<Variable> self, nb::handle value) {
  const auto tensor = read_as<Tensor>(value, "assign", "value");
  {
    const tools::Unlocked unlocked;
    (self.p->*update)(tensor);
  }
  return nb::borrow(self.h);
}

/// Python would otherwise bind the name to a Tensor, and leave the Variable as it was.
PyObject* refuse_in_place(PyObject* /*self*/, PyObject* /*other*/) {
  return guarded([]() -> nb::object {
    throw TypeError(
        "an operator such as += does not change a Variable. Use assign, assign_add or assign_sub.");
  });
}

}  // namespace

const Variable* variable_in(nb::handle object) {
  const bool is_variable = PyObject_TypeCheck(object.ptr(), variable_type) && nb::inst_ready(object);
  return is_variable ? nb::inst_ptr<Variable>(object) : nullptr;
}

void add_variable(nb::module_& module) {
  std::vector<PyType_Slot> slots = operand_slots();
  for (const int id :
       {Py_nb_inplace_add, Py_nb_inplace_subtract, Py_nb_inplace_multiply, Py_nb_inplace_true_divide}) {
    slots.push_back(slot(id, refuse_in_place));
  }
  slots.insert(slots.end(), {slot(Py_tp_hash, PyBaseObject_Type.tp_hash), {}});

  nb::class_<Variable> type(module, "Variable", nb::type_slots(slots.data()), nb::is_weak_referenceable(),
                            "A tensor that can be replaced, and that stays live under jit.");
  variable_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def("__init__", construct, "value"_a, "dtype"_a = nb::none(), "trainable"_a = true)
      .def(
          "value", [](const Variable& self) { return wrap(self.value()); }, "A snapshot of the value.")
      .def("assign", assign<&Variable::assign>, "value"_a, "Replaces the value, and returns this Variable.")
      .def("assign_add", assign<&Variable::assign_add>, "value"_a, "Adds, and returns this Variable.")
      .def("assign_sub", assign<&Variable::assign_sub>, "value"_a, "Subtracts, and returns this Variable.")
      .def_prop_ro("trainable", &Variable::trainable)
      .def_prop_ro("dtype", [](const Variable& self) { return wrap(self.dtype()); })
      .def_prop_ro("shape", [](const Variable& self) { return to_python(tools::tuple_of(self.shape())); })
      .attr("__module__") = "jacana";
  add_operand_methods(type);
}

}  // namespace jacana::python
