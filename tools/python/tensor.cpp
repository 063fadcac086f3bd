#include <utility>

#include "tools/python/exchange.hpp"
#include "tools/python/handles.hpp"
#include "tools/python/operand.hpp"

// Tensor is written on the C API, so that the result of an operator costs one small allocation.
namespace jacana::python {
namespace {

PyTypeObject* tensor_type;

void unlink(Handle& handle) {
  if (handle.link) std::exchange(handle.link, nullptr)->tensor = nullptr;
}

void destroy(PyObject* self) {
  Handle& handle = *handle_in(self);
  unlink(handle);
  std::destroy_at(&handle.link);
  std::destroy_at(&handle.tensor);
  PyObject_Free(self);
  Py_DECREF(tensor_type);
}

/// Whether nothing but the running statement refers to it.
bool is_temporary(PyObject* object) {
#if PY_MINOR_VERSION >= 14
  return PyUnstable_Object_IsUniqueReferencedTemporary(object) != 0;
#else
  return Py_REFCNT(object) == 1;
#endif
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
    Handle& handle = *handle_in(self);
    frontend::check_assignable(handle.made);
    const Tensor x = operand_of(self);
    Tensor changed = updated(x, subscripts_of(key), assigned(value, x.dtype()));
    if (is_temporary(self)) {
      throw TypeError(
          "x[i] = value: this x is a copy that has no name, so the assignment would be lost. Write "
          "x[i, j] for x[i][j], and x[j, i] for x.T[i, j]. For a gradient, write g = v.grad; g[i] = value; "
          "v.grad = g.");
    }
    handle.tensor = std::move(changed);
    handle.call = DifferentiatedCall::number_for(handle.tensor);
    handle.change = Handle::Change::unread;
    unlink(handle);
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

}  // namespace

nb::object wrap(Tensor tensor) {
  const std::uint64_t call = DifferentiatedCall::number_for(tensor);
  Handle* handle = PyObject_New(Handle, tensor_type);
  if (!handle) throw nb::python_error();
  std::construct_at(&handle->tensor, std::move(tensor));
  std::construct_at(&handle->link);
  handle->made = frontend::now();
  handle->call = call;
  handle->loop_row = nullptr;
  handle->change = Handle::Change::none;
  return nb::steal(&handle->head);
}

Handle* handle_in(nb::handle object) {
  return Py_TYPE(object.ptr()) == tensor_type ? reinterpret_cast<Handle*>(object.ptr()) : nullptr;
}

const Tensor* tensor_in(nb::handle object) {
  Handle* handle = handle_in(object);
  if (!handle) return nullptr;
  if (handle->change == Handle::Change::unread) handle->change = Handle::Change::read;
  if (HandleLog::any_open()) HandleLog::note_use(*handle);
  return &handle->tensor;
}

void add_tensor(nb::module_& module) {
  std::string doc = "A handle to an immutable array. x[i] = v points the handle at a new one.";
  std::vector<PyType_Slot> slots = operand_slots();
  for (const PyType_Slot& in_place : in_place_slots()) slots.push_back(in_place);
  slots.insert(
      slots.end(),
      {slot(Py_tp_dealloc, destroy), slot(Py_mp_ass_subscript, set_item), slot(Py_tp_doc, doc.data()), {}});
  PyType_Spec spec{"jacana.Tensor", sizeof(Handle), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  const nb::handle type = checked(PyType_FromSpec(&spec)).release();
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Tensor") = type;
  add_operand_methods(type);

  const auto method = [&](const char* name, auto function) {
    nb::cpp_function_def(function, nb::scope(type), nb::name(name), nb::is_method());
  };
  method("__copy__", [](nb::handle self) { return wrap(operand_of(self)); });
  method("__deepcopy__", [](nb::handle self, nb::handle /*memo*/) { return wrap(operand_of(self)); });
  method("__reduce__", [](nb::handle self) {
    const Tensor tensor = value_leaving(self, Conversion::pickle, "pickle");
    nb::object rebuild = nb::module_::import_("jacana").attr("asarray");
    if (tensor.device() != "cpu")
      rebuild = nb::module_::import_("functools")
                    .attr("partial")(rebuild, nb::arg("device") = to_python(tensor.device()));
    return nb::make_tuple(rebuild, nb::make_tuple(export_numpy(tensor)));
  });
}

}  // namespace jacana::python
