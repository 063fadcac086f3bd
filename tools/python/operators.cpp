#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/products.hpp"
#include "tools/python/handles.hpp"
#include "tools/python/operand.hpp"
#include "tools/python/rows.hpp"
#include "tools/table/subscript.hpp"

namespace jacana::python {
namespace {

using Binary = Tensor (*)(const Tensor&, const Tensor&);

/// Asks a function of `jacana._callers` about the running statement.
bool caller_says(const char* question) {
  // Not initialized in place, since an import may let in another thread, which would then wait with the GIL.
  static nb::handle callers;
  if (!callers.is_valid()) callers = nb::module_::import_("jacana._callers").release();
  auto* frame = reinterpret_cast<PyObject*>(PyEval_GetFrame());
  return frame != nullptr && nb::bool_(callers.attr(question)(nb::handle(frame)));
}

/// Null for an object that is no operand. Anything but a Tensor is converted into `storage`.
const Tensor* operand(PyObject* object, std::optional<Tensor>& storage) {
  DifferentiatedCall::check_thread(object);
  if (const Tensor* tensor = tensor_in(object)) return tensor;
  const bool is_list = PyList_Check(object) || PyTuple_Check(object);
  storage = is_list ? read_as<Tensor>(object, "operator", "a list") : from_python(object).to_tensor();
  return storage ? &*storage : nullptr;
}

PyObject* apply(Binary operation, PyObject* left, PyObject* right) {
  return guarded([&] {
    std::optional<Tensor> left_storage;
    std::optional<Tensor> right_storage;
    const Tensor* a = operand(left, left_storage);
    const Tensor* b = operand(right, right_storage);
    return a && b ? wrap(operation(*a, *b)) : nb::borrow(Py_NotImplemented);
  });
}

template <Binary operation>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply(operation, left, right);
}

template <Tensor (*operation)(const Tensor&)>
PyObject* unary(PyObject* self) {
  return guarded([&] { return wrap(operation(operand_of(self))); });
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? apply(pow, base, exponent) : Py_NewRef(Py_NotImplemented);
}

/// The result of an in-place operator, which by the Array API keeps the dtype and the shape of `x`.
Tensor in_type_of(const Tensor& x, const Tensor& result, std::string_view symbol) {
  // Under a transform it stands for a Python number, which is free to become anything.
  if (x.is_weak() && (x.ndim() == 0 || (result.dtype() == x.dtype() && result.shape() == x.shape())))
    return result;
  if (result.shape() != x.shape()) {
    throw ShapeError(fmt::format("{0}=: the result has the shape {1}, but must keep {2}. Write x = x {0} y.",
                                 symbol, to_string(result.shape()), to_string(x.shape())));
  }
  const auto kind = [](DType dtype) {
    return std::tuple(dtype == bool_, is_inexact(dtype), is_complex(dtype));
  };
  if (kind(result.dtype()) == kind(x.dtype())) return astype(result, x.dtype());
  throw TypeError(fmt::format("{0}=: the result is {1}, but must stay {2}. Write x = x {0} y.", symbol,
                              to_string(result.dtype()), to_string(x.dtype())));
}

/// Gives a new handle, so other names of the old one keep their value.
template <Binary operation, char... symbol>
PyObject* in_place(PyObject* self, PyObject* other) {
  // Besides its name and the running statement, something holds it.
  if (Py_REFCNT(self) > (PY_MINOR_VERSION >= 14 ? 1 : 2) && handle_in(self)->loop_row == nullptr) {
    const nb::object checked = nb::steal(guarded([] {
      caller_says("check_result_is_used");
      return nb::none();
    }));
    if (!checked.is_valid()) return nullptr;
  }
  const auto kept = [](const Tensor& x, const Tensor& y) {
    return in_type_of(x, operation(x, y), std::string{symbol...});
  };
  PyObject* result = apply(kept, self, other);
  if (result) note_rebinding(*handle_in(self), result);
  return result;
}

PyObject* in_place_power(PyObject* self, PyObject* exponent, PyObject* /*modulus*/) {
  return in_place<pow, '*', '*'>(self, exponent);
}

PyObject* compare(PyObject* left, PyObject* right, int comparison) {
  // In the order of Py_LT to Py_GE.
  constexpr std::array<Binary, 6> operations = {less, less_equal, equal, not_equal, greater, greater_equal};
  return apply(operations[comparison], left, right);
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] { return wrap(index(operand_of(self), subscripts_of(key))); });
}

Subscript subscript_of(nb::handle item) {
  if (item.is(nb::ellipsis())) return Ellipsis{};
  if (!PySlice_Check(item.ptr())) return tools::subscript_of(from_python(item));
  const auto bound = [](PyObject* object) {
    // Python clamps a huge integer to the end of the axis.
    return PyLong_Check(object) ? Value(std::int64_t{PyNumber_AsSsize_t(object, nullptr)})
                                : from_python(object);
  };
  const auto& slice = *reinterpret_cast<PySliceObject*>(item.ptr());
  return tools::slice_of<Subscript>(bound(slice.start), bound(slice.stop), bound(slice.step));
}

}  // namespace

Tensor value_of(nb::handle self) {
  if (const Tensor* tensor = tensor_in(self)) return *tensor;
  return read_as<Tensor>(self, "Tensor", "self");
}

Tensor operand_of(nb::handle self) {
  DifferentiatedCall::check_thread(self);
  return value_of(self);
}

Tensor value_leaving(nb::handle self, Conversion conversion, std::string_view name) {
  Tensor tensor = operand_of(self);
  HandleLog::note_conversion();
  const frontend::Watcher watcher = frontend::watcher_of(tensor);
  const bool is_array = conversion == Conversion::array || conversion == Conversion::array_copy;
  // Inside the block of a tape, these are how one looks at a value or stores it.
  const auto is_looking = [&] {
    if (!is_array) return conversion == Conversion::pickle;
    return caller_says("is_looking") && (conversion == Conversion::array_copy || !caller_says("is_joining"));
  };
  const bool allowed = conversion == Conversion::number
                           ? watcher >= frontend::Watcher::tape && caller_says("is_formatting")
                           : watcher == frontend::Watcher::tape && is_looking();
  if (!allowed) frontend::check_convertible(name, tensor);
  if (is_array && tensor.is_traced() && frontend::is_recording()) {
    throw TypeError(fmt::format(
        "{}: a traced {}{} cannot be read, since inside jit, vmap or scan it stands for many values. Use "
        "jacana.asarray for np.asarray and np.array, and a @ x for a.dot(x).",
        name, to_string(tensor.dtype()), to_string(tensor.shape())));
  }
  return tensor;
}

std::vector<Subscript> subscripts_of(nb::handle key) {
  if (!PyTuple_Check(key.ptr())) return {subscript_of(key)};
  std::vector<Subscript> subscripts;
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) subscripts.push_back(subscript_of(item));
  return subscripts;
}

std::vector<PyType_Slot> operand_slots() {
  return {slot(Py_nb_add, binary<add>),
          slot(Py_nb_subtract, binary<subtract>),
          slot(Py_nb_multiply, binary<multiply>),
          slot(Py_nb_true_divide, binary<divide>),
          slot(Py_nb_floor_divide, binary<floor_divide>),
          slot(Py_nb_remainder, binary<remainder>),
          slot(Py_nb_matrix_multiply, binary<matmul>),
          slot(Py_nb_and, binary<bitwise_and>),
          slot(Py_nb_or, binary<bitwise_or>),
          slot(Py_nb_xor, binary<bitwise_xor>),
          slot(Py_nb_lshift, binary<bitwise_left_shift>),
          slot(Py_nb_rshift, binary<bitwise_right_shift>),
          slot(Py_nb_power, power),
          slot(Py_nb_negative, unary<negative>),
          slot(Py_nb_positive, unary<positive>),
          slot(Py_nb_absolute, unary<abs>),
          slot(Py_nb_invert, unary<bitwise_invert>),
          slot(Py_tp_richcompare, compare),
          slot(Py_tp_getattro, get_operand_attribute),
          slot(Py_mp_subscript, get_item)};
}

std::vector<PyType_Slot> in_place_slots() {
  return {slot(Py_nb_inplace_add, in_place<add, '+'>),
          slot(Py_nb_inplace_subtract, in_place<subtract, '-'>),
          slot(Py_nb_inplace_multiply, in_place<multiply, '*'>),
          slot(Py_nb_inplace_true_divide, in_place<divide, '/'>),
          slot(Py_nb_inplace_floor_divide, in_place<floor_divide, '/', '/'>),
          slot(Py_nb_inplace_remainder, in_place<remainder, '%'>),
          slot(Py_nb_inplace_matrix_multiply, in_place<matmul, '@'>),
          slot(Py_nb_inplace_and, in_place<bitwise_and, '&'>),
          slot(Py_nb_inplace_or, in_place<bitwise_or, '|'>),
          slot(Py_nb_inplace_xor, in_place<bitwise_xor, '^'>),
          slot(Py_nb_inplace_lshift, in_place<bitwise_left_shift, '<', '<'>),
          slot(Py_nb_inplace_rshift, in_place<bitwise_right_shift, '>', '>'>),
          slot(Py_nb_inplace_power, in_place_power)};
}

}  // namespace jacana::python
