#include <algorithm>

#include "jacana/frontend.hpp"
#include "tools/python/operand.hpp"

// While a derivative is recorded or a function traced, NumPy hands its calls on tensors to `jacana._numpy`.
// At other times a tensor has no `__array_ufunc__` or `__array_function__`, so NumPy just reads its values.
namespace jacana::python {
namespace {

nb::object bridge(const char* name) { return nb::module_::import_("jacana._numpy").attr(name); }

/// `array * x` stays our operator, whatever `x` is, and costs no import. Null for any other call.
nb::object as_operator(const nb::args& call, const nb::kwargs& keywords) {
  using Names = std::pair<std::string_view, const char*>;
  static constexpr std::array operators = {Names{"add", "__radd__"},
                                           Names{"subtract", "__rsub__"},
                                           Names{"multiply", "__rmul__"},
                                           Names{"divide", "__rtruediv__"},
                                           Names{"floor_divide", "__rfloordiv__"},
                                           Names{"remainder", "__rmod__"},
                                           Names{"power", "__rpow__"},
                                           Names{"matmul", "__rmatmul__"},
                                           Names{"bitwise_and", "__rand__"},
                                           Names{"bitwise_or", "__ror__"},
                                           Names{"bitwise_xor", "__rxor__"},
                                           Names{"left_shift", "__rlshift__"},
                                           Names{"right_shift", "__rrshift__"},
                                           Names{"less", "__gt__"},
                                           Names{"less_equal", "__ge__"},
                                           Names{"greater", "__lt__"},
                                           Names{"greater_equal", "__le__"},
                                           Names{"equal", "__eq__"},
                                           Names{"not_equal", "__ne__"}};
  if (call.size() != 5 || keywords.size() > 0 || !call[2].equal(nb::str("__call__"))) return {};
  const nb::handle ufunc = call[1];
  const nb::handle left = call[3];
  if (!derives_from(left, "numpy.ndarray") && !derives_from(left, "numpy.generic")) return {};
  const nb::str name(ufunc.attr("__name__"));
  const auto* found = std::ranges::find(operators, name.c_str(), &Names::first);
  if (found == operators.end() || !ufunc.is(nb::module_::import_("numpy").attr(name))) return {};
  return call[4].attr(found->second)(left);
}

/// Its arguments are the tensor, the ufunc, the name of its method, and the operands.
nb::object array_ufunc(const nb::args& call, const nb::kwargs& keywords) {
  nb::object result = as_operator(call, keywords);
  return result.is_valid() ? result : bridge("array_ufunc")(*call, **keywords);
}

nb::object array_function(const nb::args& call) { return bridge("array_function")(*call); }

/// A descriptor for a method that exists only while something is recording.
struct Protocol {
  PyObject head;
  PyObject* function;
};

PyObject* get_protocol(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  if (!frontend::is_recording()) {
    PyErr_SetNone(PyExc_AttributeError);
    return nullptr;
  }
  PyObject* function = reinterpret_cast<Protocol*>(self)->function;
  return instance && instance != Py_None ? PyMethod_New(function, instance) : Py_NewRef(function);
}

nb::object protocol(nb::object function) {
  static const nb::handle type = [] {
    std::array slots = {slot(Py_tp_descr_get, get_protocol), PyType_Slot{}};
    PyType_Spec spec{"jacana._Protocol", sizeof(Protocol), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                     slots.data()};
    return checked(PyType_FromSpec(&spec)).release();
  }();
  nb::object made = checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
  // It lives as long as the process.
  reinterpret_cast<Protocol*>(made.ptr())->function = function.release().ptr();
  return made;
}

bool is_followed(nb::handle operand) {
  const Tensor tensor = operand_of(operand);
  return tensor.is_traced() || frontend::watcher_of(tensor) != frontend::Watcher::none;
}

bool is_convertible(nb::handle operand) {
  const Tensor tensor = operand_of(operand);
  return !tensor.is_traced() && frontend::watcher_of(tensor) < frontend::Watcher::tape;
}

}  // namespace

void add_numpy_protocols(nb::handle type) {
  type.attr("__array_ufunc__") = protocol(nb::cpp_function(array_ufunc));
  type.attr("__array_function__") = protocol(nb::cpp_function(array_function));
  // At other times, this makes NumPy's operators leave `array + tensor` to ours.
  type.attr("__array_priority__") = 100;
}

void add_numpy_support(nb::module_& module) {
  module.def("_is_followed", is_followed, "Whether a tensor is traced, or a derivative passes through it.");
  module.def("_is_convertible", is_convertible, "Whether a tensor may be given to NumPy as an array.");
}

}  // namespace jacana::python
