#pragma once

#include "jacana/stateful.hpp"
#include "jacana/variable.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {

/// The Variables in a nest or in any iterable of the host language, in order and with their repeats.
std::vector<Variable> variables_in(const Argument& argument);

/// Set by a language that has objects of its own. It says whether a Variable is stored somewhere inside one.
inline bool (*hides_variable)(const Value& object) = nullptr;
/// For a leaf of a dataclass that `function` is about to leave out.
void check_hides_no_variable(std::string_view function, const Value& setting);

Value dict_of_tensors(const NamedTensors& tensors);
NamedTensors named_tensors_in(const Argument& argument);

/// `methods`, with state_dict and load_state_dict, for a class that holds a `Stateful`.
Entries with_state_methods(Entries methods);

}  // namespace jacana::tools
