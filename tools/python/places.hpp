#pragma once

#include "tools/python/bridge.hpp"

/// Where a Python function can find what it closes over.
namespace jacana::python {

/// Somewhere that can be assigned to, and what was found there.
struct Place {
  enum class Kind : std::uint8_t {
    cell,
    entry,     ///< Of a dict, which may hold globals or attributes.
    item,      ///< Of a list.
    slot,      ///< An attribute named in `__slots__`.
    length,    ///< Of a list or a dict.
    members,   ///< Of a set or a deque, which `found` lists.
    contents,  ///< Of a NumPy array.
  };

  Kind kind;
  nb::object owner;
  nb::object key;
  /// An item's or an entry's position, a slot's offset, or the length.
  Py_ssize_t number = 0;
  /// Null if the place was empty, and for a length or contents.
  nb::object found;
  std::string bytes;
  /// A function reads it by name, and does not just hold its container.
  bool is_named = false;

  /// What one of the first four kinds holds now, borrowed.
  PyObject* current() const;
  /// Whether it holds what was found, or an equal number or string.
  bool is_unchanged() const;
};

/// Follows functions into their cells, defaults and globals, containers into their items, and other objects
/// into the attributes that any of those functions names. It runs none of the user's code.
std::vector<Place> places_reached_from(const std::vector<nb::handle>& roots);

}  // namespace jacana::python
