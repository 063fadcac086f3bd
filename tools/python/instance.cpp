#include <algorithm>

#include "jacana/sparse.hpp"
#include "jacana/variable.hpp"
#include "tools/python/operand.hpp"
#include "tools/python/pickling.hpp"
#include "tools/table/table.hpp"

// It must follow Python.h.
#include <structmember.h>

// A Python type for each class of the table.
namespace jacana::python {
namespace {

struct InstanceObject {
  PyObject head;
  PyObject* weak_references;
  PyObject* recipe;
  tools::ObjectPtr instance;
};

struct Binding {
  const tools::Class* native;
  PyTypeObject* type;
  std::unique_ptr<std::string> name;  ///< Before Python 3.11, a type points into it.
};
std::vector<Binding> bindings;

InstanceObject& as_instance(PyObject* object) { return *reinterpret_cast<InstanceObject*>(object); }

void destroy_instance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  if (as_instance(self).weak_references) PyObject_ClearWeakRefs(self);
  std::destroy_at(&as_instance(self).instance);
  Py_CLEAR(as_instance(self).recipe);
  PyObject_Free(self);
  Py_DECREF(type);
}

/// A generator is used up by the call, and a list may change after it.
nb::object snapshot(nb::handle argument) {
  if (!PyIter_Check(argument.ptr()) && !PyList_CheckExact(argument.ptr())) return nb::borrow(argument);
  nb::list items;
  for (const nb::handle item : argument) {
    // An optimizer's group has a list or a generator of its own.
    const bool is_group = PyDict_CheckExact(item.ptr()) && nb::borrow<nb::dict>(item).contains("params");
    const nb::object own = is_group ? checked(PyDict_Copy(item.ptr())) : nb::borrow(item);
    if (is_group &&
        (PyIter_Check(nb::object(own["params"]).ptr()) || PyList_CheckExact(nb::object(own["params"]).ptr())))
      own["params"] = nb::list(nb::iter(own["params"]));
    items.append(own);
  }
  return items;
}

PyObject* construct(PyTypeObject* type, PyObject* positional, PyObject* keywords) {
  return guarded([&] {
    const tools::Class& native = *std::ranges::find(bindings, type, &Binding::type)->native;
    const bool is_sparse = native.held_type() == typeid(SparseMatrix);
    // A Variable or a matrix is pickled by its value, and would only keep its first one alive.
    const bool needs_recipe = !native.is_operand() && !is_sparse;
    const auto kept = [&](nb::handle item) { return needs_recipe ? snapshot(item) : nb::borrow(item); };
    nb::list items;
    const nb::dict named;
    tools::Arguments arguments;
    for (const nb::handle item : nb::borrow<nb::tuple>(positional)) items.append(kept(item));
    for (const auto [name, item] : keywords ? nb::borrow<nb::dict>(keywords) : nb::dict())
      named[name] = kept(item);
    for (const nb::handle item : items)
      arguments.positional.push_back(is_sparse ? from_python_or_scipy(item) : from_python(item));
    for (const auto [name, item] : named) arguments.keywords.push_back({keyword_of(name), from_python(item)});
    nb::object made = to_python(native.call(arguments));
    if (needs_recipe)
      as_instance(made.ptr()).recipe = recipe_of(made.type(), nb::tuple(items), named).release().ptr();
    return made;
  });
}

/// Python would otherwise bind the name to a Tensor, and leave the Variable as it was.
PyObject* refuse_in_place(PyObject* /*self*/, PyObject* /*other*/) {
  return guarded([]() -> nb::object { tools::refuse_in_place_operator(); });
}

PyObject* refuse_in_place_power(PyObject* self, PyObject* other, PyObject* /*modulus*/) {
  return refuse_in_place(self, other);
}

int refuse_item_assignment(PyObject* /*self*/, PyObject* /*key*/, PyObject* /*value*/) {
  guarded([]() -> nb::object {
    throw TypeError(
        "v[i] = value: a Variable is not changed by []. Use v.scatter_update(i, value), or assign.");
  });
  return -1;
}

std::vector<PyType_Slot> slots_for(const tools::Class& native) {
  if (!native.is_operand()) return {};
  std::vector<PyType_Slot> slots = operand_slots();
  for (const PyType_Slot& in_place : in_place_slots()) {
    slots.push_back(in_place.slot == Py_nb_inplace_power ? slot(in_place.slot, refuse_in_place_power)
                                                         : slot(in_place.slot, refuse_in_place));
  }
  slots.push_back(slot(Py_mp_ass_subscript, refuse_item_assignment));
  slots.push_back(slot(Py_tp_hash, PyBaseObject_Type.tp_hash));
  return slots;
}

PyTypeObject* type_for(const tools::Class& native) {
  return std::ranges::find(bindings, &native, &Binding::native)->type;
}

/// A mirrored Variable is a Variable, though Python's own classes may derive from neither.
nb::handle type_from(PyType_Spec& spec, const tools::Class& native) {
  if (native.name() != "distribute.MirroredVariable") return checked(PyType_FromSpec(&spec)).release();
  PyTypeObject* base = type_for(tools::class_of(typeid(Variable)));
  base->tp_flags |= Py_TPFLAGS_BASETYPE;
  PyObject* derived = PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base));
  base->tp_flags &= ~Py_TPFLAGS_BASETYPE;
  return checked(derived).release();
}

void add_class(const tools::Class& native) {
  static std::array members = {
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, offsetof(InstanceObject, weak_references), READONLY},
      PyMemberDef{}};
  // In this form the first line gives inspect.signature its text.
  std::string doc(native.signature().substr(native.name().rfind('.') + 1));
  doc.append("\n--\n\n").append(native.doc());
  std::vector<PyType_Slot> slots = slots_for(native);
  slots.insert(slots.end(), {slot(Py_tp_new, construct),
                             slot(Py_tp_dealloc, destroy_instance),
                             slot(Py_tp_doc, doc.data()),
                             slot(Py_tp_members, members.data()),
                             {}});
  auto name = std::make_unique<std::string>("jacana." + std::string(native.name()));
  PyType_Spec spec{name->c_str(), sizeof(InstanceObject), 0, 0, slots.data()};
  const nb::handle type = type_from(spec, native);
  bindings.push_back({&native, reinterpret_cast<PyTypeObject*>(type.ptr()), std::move(name)});

  for (const auto& [method, function] : native.methods()) type.attr(method.c_str()) = to_python(function);
  for (const auto& [attribute, get, set] : native.attributes()) {
    type.attr(attribute.c_str()) = nb::handle(&PyProperty_Type)(to_python(get), to_python(set));
  }
  if (native.is_operand()) add_operand_methods(type);
  if (native.name() == "SparseMatrix") add_sparse_methods(type);
  add_pickling(type, native);
}

}  // namespace

nb::object wrap(tools::ObjectPtr object) {
  if (const auto* native = dynamic_cast<const tools::Class*>(object.get()))
    return nb::borrow(nb::handle(type_for(*native)));
  if (!object->instance()) return wrap_function(std::move(object));
  nb::object wrapped = checked(PyType_GenericAlloc(type_for(object->instance()->type()), 0));
  if (object->instance()->type().held_type() == typeid(SparseMatrix)) introduce_to_scipy(wrapped.type());
  std::construct_at(&as_instance(wrapped.ptr()).instance, std::move(object));
  return wrapped;
}

const tools::Instance* instance_in(nb::handle object) {
  return Py_TYPE(object.ptr())->tp_dealloc == destroy_instance
             ? as_instance(object.ptr()).instance->instance()
             : nullptr;
}

nb::handle recipe_in(nb::handle instance) {
  return instance_in(instance) ? as_instance(instance.ptr()).recipe : nullptr;
}

void add_classes() {
  for (const auto& native : tools::classes()) add_class(*native);
}

}  // namespace jacana::python
