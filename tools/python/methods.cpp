#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "tools/python/exchange.hpp"
#include "tools/python/handles.hpp"
#include "tools/python/operand.hpp"
#include "tools/python/rows.hpp"
#include "tools/table/host_lock.hpp"
#include "tools/table/table.hpp"

namespace jacana::python {
namespace {

using namespace nb::literals;

template <class T>
nb::object nested_list(const Shape& shape, std::size_t axis, const std::vector<T>& elements,
                       std::size_t& next) {
  if (axis == shape.size()) {
    const T element = elements[next++];
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      return nb::int_(element);
    } else {
      return to_python(element);
    }
  }
  // Made whole, so that a list that cannot fit is refused at once.
  nb::object list = checked(PyList_New(shape[axis]));
  for (std::int64_t i = 0; i < shape[axis]; ++i)
    PyList_SetItem(list.ptr(), i, nested_list(shape, axis + 1, elements, next).release().ptr());
  return list;
}

template <class T>
nb::object read_elements(const Tensor& tensor, const Shape& shape) {
  std::vector<T> elements;
  {
    const tools::Unlocked unlocked;
    elements = tensor.to_vector<T>();
  }
  std::size_t next = 0;
  return nested_list(shape, 0, elements, next);
}

/// The elements as Python's numbers, in lists of the given shape.
nb::object python_numbers(const Tensor& tensor, const Shape& shape) {
  const DType dtype = tensor.dtype();
  if (dtype == bool_) return read_elements<bool>(tensor, shape);
  if (dtype == uint64) return read_elements<std::uint64_t>(tensor, shape);
  if (is_integer(dtype)) return read_elements<std::int64_t>(tensor, shape);
  return is_complex(dtype) ? read_elements<std::complex<double>>(tensor, shape)
                           : read_elements<double>(tensor, shape);
}

nb::object only_element(const Tensor& tensor, std::string_view conversion) {
  if (tensor.size() == 1) return python_numbers(tensor, {});
  throw ShapeError(
      fmt::format("{}: the tensor must have one element, but its shape is {}. Index it, or reduce it "
                  "with sum, any or all.",
                  conversion, to_string(tensor.shape())));
}

nb::object single(nb::handle self, std::string_view request) { return only_element(value_of(self), request); }

/// Python also asks for this where the user did not, as in `math.sin(x)`.
nb::object converted(nb::handle self, PyTypeObject& type) {
  const Tensor tensor = value_leaving(self, Conversion::number, type.tp_name);
  return nb::handle(&type)(only_element(tensor, type.tp_name));
}

nb::object to_list(nb::handle self) {
  const Tensor tensor = value_of(self);
  return python_numbers(tensor, tensor.shape());
}

nb::object as_index(nb::handle self) {
  const Tensor tensor = value_of(self);
  if (is_integer(tensor.dtype()) && tensor.ndim() == 0) return python_numbers(tensor, {});
  throw TypeError(fmt::format("only an integer tensor with no axes is an index, not {} of shape {}.",
                              to_string(tensor.dtype()), to_string(tensor.shape())));
}

Tensor with_an_axis(nb::handle self, std::string_view operation) {
  Tensor tensor = value_of(self);
  if (tensor.ndim() == 0) throw TypeError(fmt::format("{}: the tensor has no axes. Use item().", operation));
  return tensor;
}

nb::object iterate(nb::handle self) {
  DifferentiatedCall::check_thread(self);
  return rows_of(with_an_axis(self, "iter"));
}

std::string values_as_text(const Tensor& tensor) {
  const tools::Unlocked unlocked;
  return to_string(tensor);
}

nb::object represent(nb::handle self) {
  const Tensor tensor = value_of(self);
  const std::string opening =
      read_as<std::string>(nb::object(self.type().attr("__name__")), "repr", "a name") + "(";
  std::string text = opening;
  for (const char letter : values_as_text(tensor)) {
    text += letter;
    if (letter == '\n') text.append(opening.size(), ' ');
  }
  if (!tensor.is_traced()) text += fmt::format(", dtype={}", to_string(tensor.dtype()));
  if (tensor.device() != "cpu") text += fmt::format(", device='{}'", tensor.device());
  return to_python(text + ")");
}

nb::object format(nb::handle self, const nb::str& specification) {
  if (nb::len(specification) == 0) return nb::str(self);
  return checked(PyObject_Format(single(self, "format").ptr(), specification.ptr()));
}

nb::object to_numpy(nb::handle self, nb::handle dtype, nb::handle copy) {
  const Conversion conversion = copy.is_none() ? Conversion::array : Conversion::array_copy;
  nb::object array = export_numpy(value_leaving(
      self, conversion, "a conversion to an array, as in np.asarray(x), np.array([x, y]) or a.dot(x)"));
  if (dtype.is_none() && copy.is_none()) return array;
  const nb::module_ numpy = nb::module_::import_("numpy");
  return copy.is_none() ? numpy.attr("asarray")(array, dtype)
                        : numpy.attr("array")(array, dtype, "copy"_a = copy);
}

nb::object to_dlpack(nb::handle self, const nb::kwargs& options) {
  return export_dlpack(value_leaving(self, Conversion::dlpack, "__dlpack__"), options);
}

nb::object array_namespace(nb::handle /*self*/, nb::handle api_version) {
  constexpr std::array<std::string_view, 5> versions = {"2021.12", "2022.12", "2023.12", "2024.12",
                                                        "2025.12"};
  const auto wanted = read_as<std::optional<std::string>>(api_version, "__array_namespace__", "api_version");
  if (wanted && std::ranges::count(versions, *wanted) == 0) {
    throw ValueError(fmt::format("__array_namespace__: there is no version '{}' here. Ask for {} to {}.",
                                 *wanted, versions.front(), versions.back()));
  }
  return nb::module_::import_("jacana");
}

nb::object to_device(nb::handle self, nb::handle device, nb::handle stream) {
  if (!stream.is_none()) throw ValueError("to_device: Jacana takes no stream of the caller's. Leave it out.");
  return wrap(operand_of(self).to_device(read_as<std::string>(device, "to_device", "device")));
}

}  // namespace

void add_operand_methods(nb::handle type) {
  const auto method = [&](const char* name, auto function, const auto&... extras) {
    nb::cpp_function_def(function, nb::scope(type), nb::name(name), nb::is_method(), extras...);
  };
  using Plain = nb::object (*)(nb::handle);
  const std::initializer_list<std::pair<const char*, Plain>> plain = {
      {"__bool__", [](nb::handle self) { return nb::handle(&PyBool_Type)(single(self, "bool")); }},
      {"__int__", [](nb::handle self) { return nb::handle(&PyLong_Type)(single(self, "int")); }},
      {"__float__", [](nb::handle self) { return converted(self, PyFloat_Type); }},
      {"__complex__", [](nb::handle self) { return converted(self, PyComplex_Type); }},
      {"__index__", as_index},
      {"__len__", [](nb::handle self) { return to_python(with_an_axis(self, "len").shape()[0]); }},
      {"__iter__", iterate},
      {"__str__", [](nb::handle self) { return to_python(values_as_text(value_of(self))); }},
      {"__repr__", represent},
      {"__dlpack_device__",
       [](nb::handle self) {
         const auto [kind, number] = dlpack_device(value_of(self));
         return to_python(tools::tuple_of(Shape{kind, number}));
       }},
  };
  for (const auto& [name, function] : plain) method(name, function);
  method(
      "item", [](nb::handle self) { return single(self, "item"); }, "The only element, as a Python number.");
  method("tolist", to_list, "The elements as Python numbers, in nested lists.");
  method("__format__", format);
  method("__dlpack__", to_dlpack);
  method("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none());
  method("__array_namespace__", array_namespace, "api_version"_a = nb::none());
  method("to_device", to_device, "device"_a, "stream"_a = nb::none(),
         "The same values on a device of devices().");

  add_numpy_methods(type);
  add_numpy_protocols(type);
  for (const tools::Property& property : tools::tensor_properties()) {
    if (nb::hasattr(type, property.name)) continue;
    const auto get = [&property](nb::handle self) {
      const Tensor tensor = value_of(self);
      // NumPy's T takes any rank.
      const bool as_numpy = property.name == std::string_view("T") && frontend::is_recording();
      const Value found = as_numpy ? transpose(tensor) : property.get(tensor);
      if (found.get<Tensor>()) DifferentiatedCall::check_thread(self);
      return to_python(found);
    };
    type.attr(property.name) =
        nb::handle(&PyProperty_Type)(nb::cpp_function(get), nb::arg("doc") = property.doc);
  }
}

}  // namespace jacana::python
