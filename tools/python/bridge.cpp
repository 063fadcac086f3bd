#include "tools/python/bridge.hpp"

#include "jacana/creation.hpp"
#include "tools/python/exchange.hpp"
#include "tools/python/handles.hpp"
#include "tools/python/pickling.hpp"
#include "tools/table/class.hpp"
#include "tools/table/nest.hpp"

namespace jacana::python {
namespace {

using tools::Container;
nb::tuple tuple_from(const tools::Values& values) {
  nb::object tuple = checked(PyTuple_New(std::ssize(values)));
  Py_ssize_t position = 0;
  for (const Value& value : values)
    PyTuple_SET_ITEM(tuple.ptr(), position++, to_python(value).release().ptr());
  return nb::steal<nb::tuple>(tuple.release());
}

bool is_dataclass_type(nb::handle type) {
  static const nb::handle name = nb::str("__dataclass_fields__").release();
  return PyObject_HasAttr(type.ptr(), name.ptr()) != 0;
}

Tensor range_of(nb::handle range) {
  const auto part = [&](const char* name) {
    return tools::read_as<std::int64_t>(from_python(range.attr(name)), "range", name);
  };
  return arange(part("start"), part("stop"), part("step"));
}

/// Any Python object. Each method takes the GIL, since the library may call back from anywhere.
class PythonObject : public tools::Object {
 public:
  explicit PythonObject(nb::handle object) : reference_(object) {}

  nb::handle get() const { return reference_.get(); }

  std::string type_name() const override { return Py_TYPE(get().ptr())->tp_name; }
  bool is_callable() const override { return Py_TYPE(get().ptr())->tp_call != nullptr; }
  const tools::Instance* instance() const override { return instance_in(get()); }

  Value call(const tools::Arguments& arguments) const override {
    const Gil gil;
    const DifferentiatedCall call;
    const nb::dict keywords;
    for (const auto& [name, value] : arguments.keywords)
      keywords[nb::str(name.data(), name.size())] = to_python(value);
    const nb::tuple positional = tuple_from(arguments.positional);
    return from_python(checked(
        parked_at_exit([&] { return PyObject_Call(get().ptr(), positional.ptr(), keywords.ptr()); })));
  }

  tools::ContainerPtr open() const override {
    PyObject* object = get().ptr();
    if (!PyList_Check(object) && !PyTuple_Check(object) && !PyDict_Check(object)) return open_dataclass();
    const Gil gil;
    return std::make_shared<const Container>(PyDict_Check(object) ? open_dict() : open_sequence());
  }

  tools::ContainerPtr drain() const override {
    const Gil gil;
    PyObject* object = get().ptr();
    if (Py_TYPE(object)->tp_iter == nullptr || PyObject_CheckBuffer(object) != 0 ||
        nb::hasattr(get(), "__dlpack__"))
      return nullptr;
    return from_python(checked(PySequence_List(object))).open();
  }

  std::optional<Tensor> to_tensor() const override {
    PyObject* object = get().ptr();
    if (PyList_Check(object) || PyTuple_Check(object) || PyDict_Check(object)) return std::nullopt;
    const Gil gil;
    if (instance()) return instance()->to_tensor();
    if (PyRange_Check(object)) return range_of(object);
    if (!PyLong_Check(object)) return import_array(object, Sharing::never);
    const unsigned long long natural = PyLong_AsUnsignedLongLong(object);
    if (!PyErr_Occurred()) return Tensor(natural);
    PyErr_Clear();
    return Tensor(PyFloat_AS_DOUBLE(checked(PyNumber_Float(object)).ptr()));
  }

  std::optional<DType> to_dtype() const override {
    const Gil gil;
    if (get().is(nb::handle(&PyFloat_Type))) return float64;
    if (get().is(nb::handle(&PyLong_Type))) return int64;
    if (get().is(nb::handle(&PyComplex_Type))) return complex128;
    // NumPy's scalar types and its dtypes, known by name so that NumPy need not be imported.
    const Value name = from_python(nb::getattr(get(), get().is_type() ? "__name__" : "name", nb::none()));
    for (const DType dtype : all_dtypes) {
      if (name.same_as(std::string(to_string(dtype)))) return dtype;
    }
    return std::nullopt;
  }

  std::optional<std::string> to_path() const override {
    const Gil gil;
    if (!nb::hasattr(get(), "__fspath__") && !PyUnicode_Check(get().ptr())) return std::nullopt;
    const nb::bytes path(nb::module_::import_("os").attr("fsencode")(get()));
    return std::string(path.c_str(), path.size());
  }

  bool is_hashable() const override {
    const Gil gil;
    if (PyObject_Hash(get().ptr()) != -1) return true;
    PyErr_Clear();
    return false;
  }

  bool same_as(const Object& other) const override {
    const auto* python = dynamic_cast<const PythonObject*>(&other);
    if (!python || !get().type().is(python->get().type())) return false;
    if (get().is(python->get())) return true;
    const Gil gil;
    return !instance() && get().equal(python->get());
  }

 private:
  /// Null for any other object, and for a dataclass that is an array.
  tools::ContainerPtr open_dataclass() const {
    if (!PyType_HasFeature(Py_TYPE(get().ptr()), Py_TPFLAGS_HEAPTYPE) || instance()) return nullptr;
    const Gil gil;
    const nb::handle type = get().type();
    if (!is_dataclass_type(type) || nb::hasattr(type, "__array__") ||
        nb::hasattr(type, "__array_interface__") || nb::hasattr(type, "__dlpack__"))
      return nullptr;
    Container container{.kind = Container::Kind::record, .type = from_python(type)};
    const nb::object attributes = nb::module_::import_("jacana._dataclasses").attr("attributes")(get());
    for (const auto [name, item] : nb::borrow<nb::dict>(attributes)) {
      container.keys.push_back(from_python(name));
      container.items.push_back(from_python(item));
    }
    return container.keys.empty() ? nullptr : std::make_shared<const Container>(std::move(container));
  }

  Container open_sequence() const {
    PyObject* object = get().ptr();
    Container container{.kind = PyList_Check(object) ? Container::Kind::list : Container::Kind::tuple};
    if (container.kind == Container::Kind::tuple && !PyTuple_CheckExact(object) &&
        nb::hasattr(object, "_make")) {
      container.kind = Container::Kind::record;
      container.type = from_python(get().type());
    }
    container.items.reserve(PySequence_Fast_GET_SIZE(object));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      container.items.push_back(from_python(PySequence_Fast_GET_ITEM(object, i)));
    }
    return container;
  }

  Container open_dict() const {
    Container container{.kind = Container::Kind::dict};
    const bool plain = PyDict_CheckExact(get().ptr());
    if (!plain && type_name() == "collections.OrderedDict") container.type = from_python(get().type());
    // A subclass may keep its own order, which a plain copy takes over.
    const nb::object entries = plain ? nb::borrow(get()) : nb::handle(&PyDict_Type)(get());
    for (const auto [key, item] : nb::borrow<nb::dict>(entries)) {
      container.keys.push_back(from_python(key));
      container.items.push_back(from_python(item));
    }
    return container;
  }

  Reference reference_;
};

/// The named tuple for a record of the table.
nb::object record_class(const Container& record) {
  static const nb::handle classes = nb::dict().release();
  const nb::object name = to_python(record.type);
  if (!nb::borrow<nb::dict>(classes).contains(name)) {
    const nb::object make = nb::module_::import_("collections").attr("namedtuple");
    classes[name] = make(name, tuple_from(record.keys), nb::arg("module") = "jacana");
    add_record_pickling(classes[name]);
  }
  return classes[name];
}

nb::object from_container(const Container& container) {
  nb::tuple items = tuple_from(container.items);
  switch (container.kind) {
    case Container::Kind::tuple: return items;
    case Container::Kind::list: return checked(PySequence_List(items.ptr()));
    case Container::Kind::record:
      if (tools::is_dataclass(container)) {
        return nb::module_::import_("jacana._dataclasses")
            .attr("build")(to_python(container.type), tuple_from(container.keys), items);
      }
      return (container.type.object() ? to_python(container.type) : record_class(container))
          .attr("_make")(items);
    case Container::Kind::dict: break;
  }
  const nb::object dict = container.type.is_none() ? nb::dict() : to_python(container.type)();
  for (std::size_t i = 0; i < container.keys.size(); ++i) dict[to_python(container.keys[i])] = items[i];
  return dict;
}

}  // namespace

Value from_python(nb::handle object) {
  PyObject* raw = object.ptr();
  if (const Tensor* tensor = tensor_in(object)) {
    DifferentiatedCall::check_thread(object);
    return *tensor;
  }
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_CheckExact(raw)) {
    int overflow = 0;
    const std::int64_t integer = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return integer;
  } else if (PyFloat_Check(raw)) {
    return PyFloat_AS_DOUBLE(raw);
  } else if (PyComplex_CheckExact(raw)) {
    return std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  } else if (PyUnicode_CheckExact(raw)) {
    Py_ssize_t size = 0;
    if (const char* text = PyUnicode_AsUTF8AndSize(raw, &size)) return std::string(text, size);
    PyErr_Clear();  // It has surrogates, as a file name may, and stays an object.
  } else if (const DType* dtype = dtype_in(object)) {
    return *dtype;
  }
  return tools::ObjectPtr(std::make_shared<const PythonObject>(object));
}

nb::object to_python(const Value& value) {
  if (const auto* tensor = value.get<Tensor>()) return wrap(*tensor);
  if (const auto* container = value.get<tools::ContainerPtr>()) return from_container(**container);
  if (const auto* truth = value.get<bool>()) return nb::bool_(*truth);
  if (const auto* integer = value.get<std::int64_t>()) return checked(PyLong_FromLongLong(*integer));
  if (const auto* large = value.get<std::uint64_t>()) return checked(PyLong_FromUnsignedLongLong(*large));
  if (const auto* real = value.get<double>()) return checked(PyFloat_FromDouble(*real));
  if (const auto* z = value.get<std::complex<double>>())
    return checked(PyComplex_FromDoubles(z->real(), z->imag()));
  if (const auto* text = value.get<std::string>()) return nb::str(text->data(), text->size());
  if (const auto* dtype = value.get<DType>()) return wrap(*dtype);
  if (value.is_none()) return nb::none();
  const nb::handle object = wrapped_object(value);
  return object.is_valid() ? nb::borrow(object) : wrap(*value.get<tools::ObjectPtr>());
}

nb::handle wrapped_object(const Value& value) {
  const auto* python = dynamic_cast<const PythonObject*>(value.object());
  return python ? python->get() : nb::handle();
}

}  // namespace jacana::python
