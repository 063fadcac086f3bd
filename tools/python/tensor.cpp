#include "tools/python/exchange.hpp"
#include "tools/python/operand.hpp"

// Tensor is written on the C API, so that the result of an operator costs one small allocation.
namespace jacana::python {
namespace {

struct TensorObject {
  PyObject head;
  Tensor tensor;
};

PyTypeObject* tensor_type;

void destroy(PyObject* self) {
  std::destroy_at(tensor_in(self));
  PyObject_Free(self);
  Py_DECREF(tensor_type);
}

/// The numbers of a list take the dtype of their place, as a single number does.
Tensor assigned(nb::handle object, DType dtype) {
  const Value value = from_python(object);
  Tensor tensor = read_as<Tensor>(value, "x[i] = value", "value");
  const bool same_kind = is_inexact(dtype) || (is_integer(dtype) && !is_inexact(tensor.dtype()));
  return value.open() && same_kind ? tools::array_of({&value, "x[i] = value", "value"}, dtype) : tensor;
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object done = nb::steal(guarded([&] {
    if (!value) throw TypeError("del: a tensor's elements cannot be deleted. Index the ones to keep.");
    const Tensor x = value_of(self);
    *tensor_in(self) = updated(x, subscripts_of(key), assigned(value, x.dtype()));
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

}  // namespace

nb::object wrap(Tensor tensor) {
  TensorObject* object = PyObject_New(TensorObject, tensor_type);
  if (!object) throw nb::python_error();
  std::construct_at(&object->tensor, std::move(tensor));
  return nb::steal(&object->head);
}

Tensor* tensor_in(nb::handle object) {
  return Py_TYPE(object.ptr()) == tensor_type ? &reinterpret_cast<TensorObject*>(object.ptr())->tensor
                                              : nullptr;
}

void add_tensor(nb::module_& module) {
  std::string doc = "A handle to an immutable array. x[i] = v points the handle at a new one.";
  std::vector<PyType_Slot> slots = operand_slots();
  for (const PyType_Slot& in_place : in_place_slots()) slots.push_back(in_place);
  slots.insert(
      slots.end(),
      {slot(Py_tp_dealloc, destroy), slot(Py_mp_ass_subscript, set_item), slot(Py_tp_doc, doc.data()), {}});
  PyType_Spec spec{"jacana.Tensor", sizeof(TensorObject), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  const nb::handle type = checked(PyType_FromSpec(&spec)).release();
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Tensor") = type;
  add_operand_methods(type);

  const auto method = [&](const char* name, auto function) {
    nb::cpp_function_def(function, nb::scope(type), nb::name(name), nb::is_method());
  };
  method("__copy__", [](nb::handle self) { return wrap(value_of(self)); });
  method("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return wrap(value_of(self)); });
  method("__reduce__", [](nb::handle self) {
    const Tensor tensor = value_of(self);
    nb::object rebuild = nb::module_::import_("jacana").attr("asarray");
    if (tensor.device() != "cpu")
      rebuild = nb::module_::import_("functools")
                    .attr("partial")(rebuild, nb::arg("device") = to_python(tensor.device()));
    return nb::make_tuple(rebuild, nb::make_tuple(export_numpy(tensor)));
  });
}

}  // namespace jacana::python
