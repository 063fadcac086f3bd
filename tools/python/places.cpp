#include "tools/python/places.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "tools/python/code_names.hpp"
#include "tools/python/handles.hpp"

// It must follow Python.h.
#include <structmember.h>

namespace jacana::python {
namespace {

using Kind = Place::Kind;

// These bound the cost of a call. docs/python.md states them.
constexpr Py_ssize_t most_items = 10'000;
constexpr std::size_t most_places = 100'000;
constexpr std::size_t most_tries = 20 * most_places;
constexpr Py_ssize_t most_bytes_compared = Py_ssize_t{256} << 10;
constexpr Py_ssize_t samples = 256;
constexpr Py_ssize_t most_keys_scanned = 1000;

/// Shows `visit` the memory of a small array, or evenly spaced elements of a large one, while it returns
/// true.
template <class Visit>
bool visit_contents(nb::handle array, const Visit& visit) {
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_STRIDES) != 0) {
    PyErr_Clear();
    return true;
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const auto* first = static_cast<const char*>(view.buf);
  const bool whole = view.len <= most_bytes_compared;
  if (view.len == 0) return true;
  Py_ssize_t low = 0;
  Py_ssize_t high = view.itemsize;
  for (int axis = 0; axis < view.ndim; ++axis)
    (view.strides[axis] < 0 ? low : high) += (view.shape[axis] - 1) * view.strides[axis];
  // For a view such as `data[:, :-1]`, one comparison that includes the gaps is far quicker.
  if (whole && high - low <= 4 * view.len) return visit({first + low, first + high});
  const Py_ssize_t count = view.len / view.itemsize;
  const Py_ssize_t visits = whole ? count : samples;
  for (Py_ssize_t i = 0; i < visits; ++i) {
    const char* element = first;
    Py_ssize_t rest = whole ? i : (count - 1) * i / (samples - 1);
    for (int axis = view.ndim - 1; axis > 0; rest /= view.shape[axis--])
      element += rest % view.shape[axis] * view.strides[axis];
    element += rest * view.strides[0];
    if (!visit({element, element + view.itemsize})) return false;
  }
  return true;
}

bool is_same_value(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (!a || !b || Py_TYPE(a) != Py_TYPE(b)) return false;
  const auto bits = [](PyObject* x) { return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(x)); };
  if (PyFloat_Check(a)) return bits(a) == bits(b);
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a)) && PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

/// `position` is where iteration last found the key, which is quicker to try than a look-up, or -1.
PyObject* entry_of(PyObject* dict, PyObject* key, Py_ssize_t position) {
  PyObject* own_key = nullptr;
  PyObject* value = nullptr;
  if (position >= 0 && PyDict_Next(dict, &position, &own_key, &value) != 0 && own_key == key) return value;
  value = PyDict_GetItemWithError(dict, key);
  if (!value) PyErr_Clear();
  return value;
}

/// Shows `visit` each key with its position, while it returns true.
template <class Visit>
void visit_keys(PyObject* dict, const Visit& visit) {
  PyObject* key = nullptr;
  for (Py_ssize_t at = 0, next = 0; PyDict_Next(dict, &next, &key, nullptr) != 0 && visit(key, at);)
    at = next;
}

/// Subclasses may count otherwise, and would run code to do so.
Py_ssize_t length_of(PyObject* container) {
  if (PyList_Check(container)) return PyList_GET_SIZE(container);
  if (PyDict_Check(container)) return PyDict_GET_SIZE(container);
  return PySet_Check(container) ? PySet_GET_SIZE(container) : Py_SIZE(container);
}

bool is_deque(PyObject* object) { return std::string_view(Py_TYPE(object)->tp_name) == "collections.deque"; }

/// Empty unless the dict holds a string under this key.
std::string_view text_in(PyObject* dict, const char* key) {
  PyObject* found = PyDict_GetItemString(dict, key);
  const char* text = found && PyUnicode_Check(found) ? PyUnicode_AsUTF8(found) : nullptr;
  if (!text) PyErr_Clear();
  return text ? text : "";
}

std::string_view package_of(std::string_view module) { return module.substr(0, module.find('.')); }

/// Whether nothing in the module is an input of a user's computation, so that its code need not be read.
bool is_library(std::string_view module) {
  const std::string_view package = package_of(module);
  constexpr std::array known = {"jacana", "numpy", "scipy", "pandas", "torch", "jax", "tensorflow"};
  if (std::ranges::count(known, package) > 0) return true;
  const nb::str text(package.data(), package.size());
  return PySequence_Contains(PySys_GetObject("stdlib_module_names"), text.ptr()) == 1;
}

bool is_library_namespace(PyObject* dict) { return is_library(text_in(dict, "__name__")); }

bool is_users_class(PyTypeObject* type) {
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) != 0 &&
         !is_library(text_in(type->tp_dict, "__module__"));
}

bool is_among(PyObject* name, std::initializer_list<const char*> names) {
  return std::ranges::any_of(
      names, [&](const char* own) { return PyUnicode_CompareWithASCIIString(name, own) == 0; });
}

class Search {
 public:
  explicit Search(const std::vector<nb::handle>& roots) {
    const auto add_special = [&](const std::string& name) {
      add_name(checked(PyUnicode_InternFromString(("__" + name + "__").c_str())), true);
    };
    for (const char* name : {"call", "getitem", "getattr", "get", "iter", "next", "len", "contains", "enter",
                             "array", "bool", "float", "int", "index", "neg", "abs"})
      add_special(name);
    for (const std::string name : {"add", "sub", "mul", "matmul", "truediv", "pow", "and", "or"}) {
      for (const char* form : {"", "r", "i"}) add_special(form + name);
    }
    for (const nb::handle root : roots) reach(root);
    // An object may be found before the function that names its attribute, or after it.
    std::size_t next = 0;
    std::size_t up_to_date = 0;
    std::size_t listed = 0;
    for (std::size_t tries = 0; next < reached_.size() && places.size() < most_places;) {
      const std::size_t known_names = names_.size();
      while (next < reached_.size() && places.size() < most_places) open(nb::object(reached_[next++]));
      while (reads_any_attribute_ && listed < namespaces_.size()) add_all_names(namespaces_[listed++]);
      if (looks_up_text_) {
        for (const nb::handle text : std::exchange(texts_, {})) add_name(text, false);
      }
      if (names_.size() > known_names) up_to_date = 0;
      for (; up_to_date < namespaces_.size(); ++up_to_date) {
        Namespace& space = namespaces_[up_to_date];
        while (space.names_tried < names_.size() && ++tries < most_tries)
          try_name(space, names_[space.names_tried++]);
      }
    }
  }

  std::vector<Place> places;

 private:
  struct Name {
    nb::object text;
    bool only_called;
  };

  /// Something with attributes.
  struct Namespace {
    nb::object object;
    nb::object dict;                     ///< Null for a class, and for an object with slots alone.
    std::vector<PyTypeObject*> classes;  ///< The user's, in the order of look-up.
    std::size_t names_tried = 0;
  };

  void reach(nb::handle object) {
    PyObject* raw = object.ptr();
    if (!raw || raw == Py_None || PyFloat_Check(raw) || PyLong_CheckExact(raw) || handle_in(object)) return;
    if (seen_.insert(raw).second) reached_.push_back(nb::borrow(object));
  }

  nb::handle add(Kind kind, nb::handle owner, nb::handle key = {}, Py_ssize_t number = 0) {
    Place& place = places.emplace_back(Place{kind, nb::borrow(owner), nb::borrow(key), number});
    place.found = nb::borrow(place.current());
    reach(place.found);
    return place.found;
  }

  /// Many functions may name one global.
  void add_entry_once(nb::handle dict, nb::handle name) {
    if (!entries_[dict.ptr()].insert(name.ptr()).second) return;
    Py_ssize_t position = -1;
    visit_keys(dict.ptr(), [&](PyObject* key, Py_ssize_t at) {
      if (key == name.ptr()) position = at;
      return position < 0 && at < most_keys_scanned;
    });
    add(Kind::entry, dict, name, position);
    places.back().is_named = true;
  }

  void add_all_names(const Namespace& space) {
    const auto add_keys = [&](nb::handle dict, bool with_functions) {
      for (const auto [name, value] : nb::borrow<nb::dict>(dict)) {
        const bool is_special = std::string_view(nb::str(name).c_str()).starts_with("__");
        if (!is_special && (with_functions || !PyFunction_Check(value.ptr()))) add_name(name, false);
      }
    };
    if (space.dict.is_valid()) add_keys(space.dict, true);
    // Every method would lead to all that the program does.
    for (PyTypeObject* type : space.classes) add_keys(type->tp_dict, false);
  }

  void add_name(nb::handle text, bool only_called) {
    const nb::set& known = only_called ? called_names_ : read_names_;
    if (known.contains(text)) return;
    PySet_Add(known.ptr(), text.ptr());
    names_.push_back({nb::borrow(text), only_called});
  }

  void open(nb::handle object) {
    PyObject* raw = object.ptr();
    if (PyUnicode_CheckExact(raw)) return texts_.push_back(object);
    if (PyFunction_Check(raw)) return open_function(raw);
    if (PyMethod_Check(raw)) {
      reach(PyMethod_GET_FUNCTION(raw));
      return reach(PyMethod_GET_SELF(raw));
    }
    // Such as `settings.get`.
    if (PyCFunction_Check(raw)) return reach(PyCFunction_GET_SELF(raw));
    if (function_in(object)) return open_transformed(object);
    if (instance_in(object) || dtype_in(object)) return;
    if (derives_from(object, "numpy.ndarray")) return open_array(object);
    open_container(raw);
    if (PyModule_Check(raw) && !has_followed_globals(PyModule_GetDict(raw))) return;
    open_wrapper(object);
    add_namespace(object);
  }

  /// The arguments of the transform, which the user has no way to change.
  void open_transformed(nb::handle function) {
    const nb::handle recipe = function_recipe(function);
    if (!recipe.is_valid()) return;
    for (const nb::handle argument : nb::tuple(recipe[1])) reach(argument);
    for (const auto [name, argument] : nb::dict(recipe[2])) reach(argument);
  }

  void open_function(PyObject* function) {
    const std::size_t first_cell = places.size();
    if (PyObject* cells = PyFunction_GET_CLOSURE(function)) {
      for (const nb::handle cell : nb::borrow<nb::tuple>(cells)) add(Kind::cell, cell);
    }
    PyObject* globals = PyFunction_GET_GLOBALS(function);
    if (text_in(globals, "__name__") == "dataclasses") {
      const nb::object name = nb::handle(function).attr("__name__");
      reads_any_attribute_ =
          reads_any_attribute_ || is_among(name.ptr(), {"asdict", "astuple", "fields", "replace"});
    }
    if (is_library_namespace(globals)) return;
    if (!home_) home_ = package_of(text_in(globals, "__name__"));
    const bool is_own = has_followed_globals(globals);
    reach(PyFunction_GET_DEFAULTS(function));
    reach(PyFunction_GET_KW_DEFAULTS(function));
    if (reinterpret_cast<PyFunctionObject*>(function)->func_dict) add_namespace(function);
    // Where the attribute is known to be a module's, as in `jc.mean`, it names no other object's.
    PyObject* module = nullptr;
    const nb::handle code = PyFunction_GET_CODE(function);
    const std::vector<NameRead> reads = names_read_by(code);
    if (is_own) note_indirect_reads(reads);
    const nb::tuple cell_names(code.attr("co_freevars"));
    for (const auto& [kind, name, continues] : reads) {
      for (std::size_t i = 0; kind == NameRead::Kind::cell && i < cell_names.size(); ++i) {
        if (cell_names[i].is(name)) places[first_cell + i].is_named = true;
      }
      if (kind == NameRead::Kind::cell || kind == NameRead::Kind::built_text) continue;
      PyObject* scope = continues ? module : nullptr;
      if (kind == NameRead::Kind::global) scope = globals;
      PyObject* value = scope ? PyDict_GetItem(scope, name) : nullptr;
      module = value && PyModule_Check(value) ? PyModule_GetDict(value) : nullptr;
      if (kind == NameRead::Kind::text) {
        if (is_own) texts_.emplace_back(name);
        continue;
      }
      if (!scope) add_name(name, kind == NameRead::Kind::method);
      if (value && has_followed_globals(scope)) {
        add_entry_once(scope, name);
      } else if (value && is_own && PyFunction_Check(value)) {
        reach(value);
      }
    }
  }

  void note_indirect_reads(const std::vector<NameRead>& reads) {
    bool looks_up = false;
    bool builds_text = false;
    for (const auto& [kind, name, continues] : reads) {
      if (kind == NameRead::Kind::built_text) {
        builds_text = true;
      } else if (kind == NameRead::Kind::text) {
        builds_text = builds_text || PyUnicode_FindChar(name, '%', 0, PyUnicode_GET_LENGTH(name), 1) >= 0;
      } else {
        looks_up = looks_up || is_among(name, {"getattr", "hasattr", "attrgetter"});
        builds_text = builds_text || is_among(name, {"str", "format", "dir"});
        reads_any_attribute_ = reads_any_attribute_ || is_among(name, {"vars", "__dict__"});
      }
    }
    looks_up_text_ = looks_up_text_ || looks_up;
    reads_any_attribute_ = reads_any_attribute_ || (looks_up && builds_text);
  }

  /// Those of an installed package lead to all its workings, so only the compiled function's own is followed.
  bool has_followed_globals(PyObject* globals) {
    const auto [entry, is_new] = followed_globals_.try_emplace(globals, false);
    if (is_new && !is_library_namespace(globals)) {
      const bool installed = text_in(globals, "__file__").find("-packages/") != std::string_view::npos;
      entry->second = !installed || home_ == package_of(text_in(globals, "__name__"));
    }
    return entry->second;
  }

  void open_array(nb::handle array) {
    Place& place = places.emplace_back(Place{Kind::contents, nb::borrow(array)});
    visit_contents(array, [&](std::string_view bytes) {
      place.bytes += bytes;
      return true;
    });
    if (derives_from(array, "MaskedArray")) add_entry_once(array.attr("__dict__"), nb::str("_mask"));
  }

  void open_container(PyObject* object) {
    if (PyTuple_Check(object) && PyTuple_GET_SIZE(object) <= most_items) {
      for (const nb::handle item : nb::borrow<nb::tuple>(object)) reach(item);
    }
    if (!PyList_Check(object) && !PyDict_Check(object) && !PySet_Check(object) && !is_deque(object)) return;
    const Py_ssize_t length = length_of(object);
    if (length <= most_items && (Py_IS_TYPE(object, &PySet_Type) || is_deque(object))) {
      places.push_back({Kind::members, nb::borrow(object), {}, 0, nb::tuple(nb::handle(object))});
      return reach(places.back().found);
    }
    add(Kind::length, object, {}, length);
    if (length > most_items) return;
    for (Py_ssize_t i = 0; PyList_Check(object) && i < length; ++i) add(Kind::item, object, {}, i);
    if (!PyDict_Check(object)) return;
    visit_keys(object, [&](PyObject* key, Py_ssize_t at) {
      add(Kind::entry, object, key, at);
      return true;
    });
  }

  void open_wrapper(nb::handle object) {
    const auto is = [&](PyTypeObject& type) { return PyObject_TypeCheck(object.ptr(), &type) != 0; };
    if (is(PyProperty_Type)) reach(object.attr("fget"));
    if (is(PyStaticMethod_Type) || is(PyClassMethod_Type)) reach(object.attr("__func__"));
    // The library's code that reads these is not followed.
    for (const auto& [type, part] : {std::pair{"UserDict", "data"},
                                     {"UserList", "data"},
                                     {"ChainMap", "maps"},
                                     {"vectorize", "pyfunc"}}) {
      if (derives_from(object, type)) add_name(checked(PyUnicode_InternFromString(part)), false);
    }
    if (std::string_view(Py_TYPE(object.ptr())->tp_name) != "functools.partial") return;
    for (const char* part : {"func", "args", "keywords"}) reach(object.attr(part));
  }

  void add_namespace(nb::handle object) {
    Namespace space{nb::borrow(object)};
    PyTypeObject* type =
        object.is_type() ? reinterpret_cast<PyTypeObject*>(object.ptr()) : Py_TYPE(object.ptr());
    for (const nb::handle base : nb::borrow<nb::tuple>(type->tp_mro)) {
      auto* own = reinterpret_cast<PyTypeObject*>(base.ptr());
      if (is_users_class(own)) space.classes.push_back(own);
    }
    if (object.is_type()) {
      for (const char* name : {"__init__", "__post_init__"}) try_name(space, {nb::str(name), true});
    } else {
      space.dict = nb::steal(PyObject_GenericGetDict(object.ptr(), nullptr));
      PyErr_Clear();
    }
    if (space.dict.is_valid() || !space.classes.empty()) namespaces_.push_back(std::move(space));
  }

  void try_name(const Namespace& space, const Name& name) {
    // A method that is called, as in `optimizer.step()`, is not the counter `self.step`.
    const auto is_meant = [&](PyObject* value) {
      return value && (!name.only_called || PyCallable_Check(value) != 0 || Py_TYPE(value)->tp_descr_get);
    };
    bool in_class = false;
    for (PyTypeObject* type : space.classes) {
      PyObject* value = PyDict_GetItem(type->tp_dict, name.text.ptr());
      if (!is_meant(value)) continue;
      if (Py_TYPE(value) != &PyMemberDescr_Type) {
        in_class = true;
        add_entry_once(type->tp_dict, name.text);
        continue;
      }
      const auto* slot = reinterpret_cast<PyMemberDescrObject*>(value);
      if (slot->d_member->type == T_OBJECT_EX && PyObject_TypeCheck(space.object.ptr(), PyDescr_TYPE(slot))) {
        add(Kind::slot, space.object, {}, slot->d_member->offset);
        places.back().is_named = true;
      }
    }
    if (!space.dict.is_valid()) return;
    // An attribute that the object lacks may yet come to hide its class's.
    if (in_class || is_meant(PyDict_GetItem(space.dict.ptr(), name.text.ptr())))
      add_entry_once(space.dict, name.text);
  }

  std::vector<nb::object> reached_;
  std::unordered_set<PyObject*> seen_;
  std::unordered_map<PyObject*, std::unordered_set<PyObject*>> entries_;
  std::vector<Namespace> namespaces_;
  std::vector<Name> names_;
  nb::set called_names_;
  nb::set read_names_;
  std::vector<nb::handle> texts_;
  bool looks_up_text_ = false;
  bool reads_any_attribute_ = false;
  /// The package of the first function found.
  std::optional<std::string> home_;
  std::unordered_map<PyObject*, bool> followed_globals_;
};

}  // namespace

PyObject* Place::current() const {
  PyObject* raw = owner.ptr();
  switch (kind) {
    case Kind::cell: return PyCell_GET(raw);
    case Kind::entry: return entry_of(raw, key.ptr(), number);
    case Kind::item: return number < PyList_GET_SIZE(raw) ? PyList_GET_ITEM(raw, number) : nullptr;
    case Kind::slot: return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(raw) + number);
    default: return nullptr;
  }
}

bool Place::is_unchanged() const {
  if (kind == Kind::length) return length_of(owner.ptr()) == number;
  if (kind == Kind::members) {
    const auto same = [](nb::handle a, nb::handle b) { return is_same_value(a.ptr(), b.ptr()); };
    const nb::tuple now(owner);
    const nb::tuple then(found);
    return now.size() == then.size() && std::equal(now.begin(), now.end(), then.begin(), same);
  }
  if (kind != Kind::contents) return is_same_value(current(), found.ptr());
  std::string_view rest = bytes;
  const auto comes_next = [&](std::string_view part) {
    if (!rest.starts_with(part)) return false;
    rest.remove_prefix(part.size());
    return true;
  };
  return visit_contents(owner, comes_next) && rest.empty();
}

std::vector<Place> places_reached_from(const std::vector<nb::handle>& roots) {
  return std::move(Search(roots).places);
}

}  // namespace jacana::python
