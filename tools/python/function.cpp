#include <algorithm>

#include "tools/python/pickling.hpp"
#include "tools/table/builtin.hpp"
#include "tools/table/closure.hpp"

// It must follow Python.h.
#include <structmember.h>

// The Python type of the table's functions and of those that transforms return. It is written on the C API so
// that a call costs one conversion of its arguments and nothing else.
namespace jacana::python {
namespace {

struct FunctionObject {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* recipe;
  tools::ObjectPtr function;
};

PyTypeObject* function_type;

FunctionObject& as_function(PyObject* object) { return *reinterpret_cast<FunctionObject*>(object); }

/// With copy=False, the Array API wants an unchanged array itself back, so that both names see a later write.
bool returns_its_argument(const tools::Object& function, const tools::Arguments& arguments,
                          const Value& result) {
  const auto forbids_copy = [](const tools::Named& keyword) {
    return keyword.name == "copy" && keyword.value.same_as(false);
  };
  if (std::ranges::none_of(arguments.keywords, forbids_copy) || arguments.positional.empty()) return false;
  const Tensor* x = arguments.positional[0].get<Tensor>();
  const Tensor* y = result.get<Tensor>();
  return dynamic_cast<const tools::Builtin*>(&function) && x && y && !x->is_weak() &&
         x->dtype() == y->dtype() && x->shape() == y->shape() && x->device() == y->device();
}

nb::object recipe_for(PyObject* self, PyObject* const* given, Py_ssize_t count, PyObject* keywords) {
  nb::list positional;
  for (Py_ssize_t i = 0; i < count; ++i) positional.append(nb::handle(given[i]));
  const nb::dict named;
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i)
    named[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(given[count + i]);
  return recipe_of(self, nb::tuple(positional), named);
}

PyObject* call(PyObject* self, PyObject* const* given, std::size_t count_and_flags, PyObject* keywords) {
  return guarded([&] {
    const Py_ssize_t count = PyVectorcall_NARGS(count_and_flags);
    tools::Arguments arguments;
    arguments.positional.reserve(count);
    for (Py_ssize_t i = 0; i < count; ++i) arguments.positional.push_back(from_python(given[i]));
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
      arguments.keywords.push_back(
          {keyword_of(PyTuple_GET_ITEM(keywords, i)), from_python(given[count + i])});
    }
    const tools::Object& function = *as_function(self).function;
    const Value result = function.call(arguments);
    if (returns_its_argument(function, arguments, result)) return nb::borrow(given[0]);
    nb::object object = to_python(result);
    if (result.object() && dynamic_cast<const tools::Closure*>(result.object()))
      as_function(object.ptr()).recipe = recipe_for(self, given, count, keywords).release().ptr();
    return object;
  });
}

/// Shows the collector the wrapped function, so that `self.step = jit(self.step)` can be freed.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_function(self).attributes);
  Py_VISIT(as_function(self).recipe);
  const tools::ObjectPtr& function = as_function(self).function;
  const auto* closure = dynamic_cast<const tools::Closure*>(function.get());
  const auto* wrapped = closure ? closure->wrapped().get<tools::ObjectPtr>() : nullptr;
  if (wrapped && function.use_count() == 1 && wrapped->use_count() == 1)
    Py_VISIT(wrapped_object(closure->wrapped()).ptr());
  return closure && function.use_count() == 1 ? traverse_guards(*closure, visit, arg) : 0;
}

void destroy_function(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Py_TRASHCAN_BEGIN(self, destroy_function);
  Py_CLEAR(as_function(self).attributes);
  Py_CLEAR(as_function(self).recipe);
  std::destroy_at(&as_function(self).function);
  PyObject_GC_Del(self);
  Py_DECREF(function_type);
  Py_TRASHCAN_END;
}

/// Makes a method of a function in a class, as for any Python function.
PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyObject* represent_function(PyObject* self) {
  return guarded(
      [&] { return nb::str("<jacana function {}>").format(nb::getattr(self, "__name__", nb::str("?"))); });
}

bool is_found_by_name(nb::handle self) {
  const nb::object name = nb::getattr(self, "__qualname__", nb::str(""));
  const nb::object module = nb::getattr(self, "__module__", nb::none());
  nb::object found = nb::handle(PyImport_GetModuleDict()).attr("get")(module);
  for (const nb::handle part : name.attr("split")(".")) found = nb::getattr(found, part, nb::none());
  return found.is(self);
}

/// A function of the table is pickled by name, and so is one that a decorator has put in its original's
/// place.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([&]() -> nb::object {
    if (is_found_by_name(self)) return nb::getattr(self, "__qualname__");
    return reduced_call(as_function(self).recipe);
  });
}

/// A function is its own copy, as Python's are.
PyObject* copy(PyObject* self, PyObject* /*unused*/) { return Py_NewRef(self); }

/// One that was made from a method must come to use the copy of its object.
PyObject* deep_copy(PyObject* self, PyObject* memo) {
  return guarded([&]() -> nb::object {
    const nb::handle recipe = as_function(self).recipe;
    if (!recipe.is_valid()) return nb::borrow(self);
    return nb::module_::import_("jacana._copying")
        .attr("copy_transformed")(nb::handle(self), recipe, nb::handle(memo));
  });
}

void describe(nb::handle self, const tools::Object& function) {
  const auto set = [&](const char* name, std::string_view text) {
    self.attr(name) = nb::str(text.data(), text.size());
  };
  if (const auto* builtin = dynamic_cast<const tools::Builtin*>(&function)) {
    const std::string_view name = builtin->name();
    set("__module__", "jacana");
    set("__name__", name.substr(name.rfind('.') + 1));
    set("__qualname__", name);
    set("__text_signature__", builtin->signature().substr(name.size()));
    set("__doc__", builtin->doc());
    return;
  }
  const auto* closure = dynamic_cast<const tools::Closure*>(&function);
  const nb::handle wrapped = closure ? wrapped_object(closure->wrapped()) : nb::handle();
  for (const char* name : {"__module__", "__name__", "__qualname__", "__doc__"}) {
    if (wrapped.is_valid() && nb::hasattr(wrapped, name)) self.attr(name) = wrapped.attr(name);
  }
  if (wrapped.is_valid()) self.attr("__wrapped__") = wrapped;
}

}  // namespace

nb::object wrap_function(tools::ObjectPtr function) {
  nb::object object = checked(PyType_GenericAlloc(function_type, 0));
  FunctionObject& self = as_function(object.ptr());
  std::construct_at(&self.function, std::move(function));
  self.vectorcall = call;
  describe(object, *self.function);
  return object;
}

const tools::Object* function_in(nb::handle object) {
  return Py_TYPE(object.ptr()) == function_type ? as_function(object.ptr()).function.get() : nullptr;
}

nb::handle function_recipe(nb::handle function) { return as_function(function.ptr()).recipe; }

void add_function_type(nb::module_& module) {
  static std::array members = {
      PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY},
      PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, attributes), READONLY},
      PyMemberDef{}};
  static std::array properties = {PyGetSetDef{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
                                  PyGetSetDef{}};
  static std::array methods = {PyMethodDef{"__reduce__", reduce, METH_NOARGS},
                               PyMethodDef{"__copy__", copy, METH_NOARGS},
                               PyMethodDef{"__deepcopy__", deep_copy, METH_O}, PyMethodDef{}};
  std::array slots = {slot(Py_tp_call, PyVectorcall_Call),
                      slot(Py_tp_traverse, traverse),
                      slot(Py_tp_dealloc, destroy_function),
                      slot(Py_tp_descr_get, bind),
                      slot(Py_tp_repr, represent_function),
                      slot(Py_tp_members, members.data()),
                      slot(Py_tp_getset, properties.data()),
                      slot(Py_tp_methods, methods.data()),
                      PyType_Slot{}};
  PyType_Spec spec{"jacana.Function", sizeof(FunctionObject), 0,
                   Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  function_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  module.attr("Function") = nb::handle(function_type);
}

}  // namespace jacana::python
