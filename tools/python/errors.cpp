#include "jacana/interrupt.hpp"
#include "tools/python/bridge.hpp"

namespace jacana::python {
namespace {

struct ErrorClasses {
  PyObject* base;
  PyObject* value;
  PyObject* shape;
  PyObject* type;
  PyObject* index;
  PyObject* memory;
};
ErrorClasses classes;

PyObject* add_exception(nb::module_& module, const std::string& name, nb::handle bases, const char* doc) {
  nb::object type = checked(PyErr_NewExceptionWithDoc(("jacana." + name).c_str(), doc, bases.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  return type.release().ptr();
}

PyObject* class_of(const std::exception& error) {
  if (dynamic_cast<const ShapeError*>(&error)) return classes.shape;
  if (dynamic_cast<const ValueError*>(&error)) return classes.value;
  if (dynamic_cast<const TypeError*>(&error)) return classes.type;
  if (dynamic_cast<const IndexError*>(&error)) return classes.index;
  if (dynamic_cast<const MemoryError*>(&error) || dynamic_cast<const std::bad_alloc*>(&error))
    return classes.memory;
  return classes.base;
}

void set_error(const std::exception& error) {
  if (dynamic_cast<const Interrupted*>(&error)) return PyErr_SetNone(PyExc_KeyboardInterrupt);
  // A message may quote bytes of a file that are not UTF-8.
  const bool unexplained = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const std::string_view text =
      unexplained ? "out of memory. Use smaller tensors, or free some." : error.what();
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  if (message.is_valid()) PyErr_SetObject(class_of(error), message.ptr());
}

}  // namespace

void raise_in_python() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_error(error);
  }
}

void add_errors(nb::module_& module) {
  classes.base = add_exception(module, "Error", PyExc_Exception, "The base of all errors.");
  const auto derived = [&](const char* name, nb::handle builtin, const char* doc) {
    return add_exception(module, name, nb::make_tuple(nb::handle(classes.base), builtin), doc);
  };
  classes.value =
      derived("ValueError", PyExc_ValueError, "An argument has the right type and a wrong value.");
  classes.type = derived("TypeError", PyExc_TypeError, "A dtype, or an argument's type, does not fit.");
  classes.index = derived("IndexError", PyExc_IndexError, "An index is out of range.");
  classes.memory = derived("MemoryError", PyExc_MemoryError, "A result does not fit in memory.");
  classes.shape = add_exception(module, "ShapeError", classes.value, "Shapes or axes do not fit together.");

  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      set_error(error);
    } catch (const std::bad_alloc& error) {
      set_error(error);
    }
  });
}

}  // namespace jacana::python
