#pragma once

#include "jacana/jd.hpp"
#include "tools/table/classes/stateful.hpp"
#include "tools/table/host_lock.hpp"

/// What the entries of `jd` share.
namespace jacana::tools {

using Classes = std::vector<Class>;

void read(const Argument& argument, jd::QuadprogProjector& out);
/// Any function, which is then called with one tensor.
void read(const Argument& argument, jd::TensorFunction& out);

/// Null unless the value is an instance that holds a `T`, or something derived from it.
template <std::derived_from<Stateful> T>
const T* stateful_as(const Value& value) {
  return value.instance() ? dynamic_cast<const T*>(value.instance()->stateful()) : nullptr;
}

/// An aggregator or a weighting: one of ours, or any other function.
template <class T>
T ours_or_function(const Argument& argument) {
  if (const T* held = stateful_as<T>(*argument.value)) return *held;
  jd::TensorFunction f;
  read(argument, f);
  return f;
}

/// The `self` of a method that a base class offers.
template <class T>
struct Base {
  const T* held = nullptr;
};

template <class T>
void read(const Argument& argument, Base<T>& out) {
  out.held = stateful_as<T>(*argument.value);
  if (out.held == nullptr) argument.reject("an instance of the method's class");
}

/// The methods of every aggregator, weighting and scalarizer.
template <class T>
Entries descent_methods(const char* call_signature, const char* call_doc) {
  const auto call = +[](const Base<T>& self, const Tensor& x) {
    const Unlocked unlocked;
    return (*self.held)(x);
  };
  return with_state_methods({
      {call_signature, call, call_doc},
      {"reset(self)", +[](const Base<T>& self) { self.held->reset(); },
       "Puts it back as it was constructed."},
  });
}

/// The class of a `T` that is constructed from these parameters.
template <class T, class... Parameters>
Class descent_class(const char* signature, const char* doc, const Entries& methods,
                    const Entries& attributes = {}) {
  return {std::type_identity<T>(), {signature, make_instance<T, Parameters...>, doc}, methods, attributes};
}

}  // namespace jacana::tools
