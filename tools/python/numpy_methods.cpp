#include <algorithm>

#include "jacana/frontend.hpp"
#include "tools/python/operand.hpp"
#include "tools/table/builtin.hpp"
#include "tools/table/tensor_methods.hpp"

namespace jacana::python {
namespace {

/// Leaves NumPy's rarer keywords to `jacana._numpy`, which has them for NumPy's functions.
class NumpyMethod : public tools::Builtin {
 public:
  using Builtin::Builtin;

  Value call(const tools::Arguments& arguments) const override {
    static constexpr auto rare = std::to_array<std::string_view>(
        {"out", "where", "initial", "mode", "kind", "stable", "correction", "casting", "subok", "shape",
         "newshape", "axes", "a_min", "a_max", "copy"});
    const auto is_rare = [&](const tools::Named& keyword) {
      return std::ranges::count(rare, keyword.name) > 0 &&
             signature().find(keyword.name + "=") == std::string_view::npos;
    };
    if (std::ranges::none_of(arguments.keywords, is_rare)) return Builtin::call(arguments);
    const nb::object method =
        nb::module_::import_("jacana._numpy").attr("array_method")(to_python(std::string(name())));
    return from_python(method).object()->call(arguments);
  }
};

nb::handle numpy_attributes() {
  static const nb::handle names = checked(PySet_New(nullptr)).release();
  return names;
}

bool is_called_by_numpy() {
  PyObject* globals = PyEval_GetGlobals();
  PyObject* name = globals ? PyDict_GetItemString(globals, "__name__") : nullptr;
  const char* text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : "";
  if (!text) PyErr_Clear();
  return text && std::string_view(text).starts_with("numpy.");
}

}  // namespace

// np.sum(x) would call x.sum if it found one. Without it, NumPy reads the values and returns an array, as all
// its other functions do.
PyObject* get_operand_attribute(PyObject* self, PyObject* name) {
  if (!PyUnicode_CheckExact(name) || PySet_Contains(numpy_attributes().ptr(), name) != 1 ||
      frontend::is_recording() || !is_called_by_numpy())
    return PyObject_GenericGetAttr(self, name);
  return PyErr_Format(PyExc_AttributeError, "NumPy reads the values of a tensor, and not its '%U'", name);
}

void add_numpy_methods(nb::handle type) {
  for (const tools::Entry& entry : tools::tensor_methods()) {
    const auto method = std::make_shared<const NumpyMethod>(entry);
    const nb::object name = to_python(std::string(method->name()));
    const nb::object function = wrap(tools::ObjectPtr(method));
    function.attr("__qualname__") = nb::str("Tensor.{}").format(name);
    type.attr(name) = function;
    numpy_attributes().attr("add")(name);
  }
  for (const char* name : {"real", "imag", "nbytes", "itemsize"}) numpy_attributes().attr("add")(name);
}

}  // namespace jacana::python
