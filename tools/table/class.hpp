#pragma once

#include <typeinfo>

#include "jacana/stateful.hpp"
#include "tools/table/builtin.hpp"

/// C++ classes as Python and the driver see them. Their members are entries, like any other function.
namespace jacana::tools {

/// Calling it makes an instance.
class Class : public Builtin {
 public:
  /// Methods and attributes start with a `Self<T>`. A second attribute of one name, taking a value, sets it.
  template <class T>
  Class(std::type_identity<T> /*held*/, const Entry& constructor, const Entries& methods,
        const Entries& attributes = {})
      : Class(typeid(T), std::is_convertible_v<T, Tensor>, constructor, methods, attributes) {}

  struct Attribute {
    std::string name;
    Value get;
    Value set;  ///< None if it cannot be set.
  };

  const std::type_info& held_type() const { return *held_type_; }
  /// Its instances stand for a tensor in operations, as a Variable does.
  bool is_operand() const { return is_operand_; }
  const std::vector<Named>& methods() const { return methods_; }
  const std::vector<Attribute>& attributes() const { return attributes_; }

  /// These two give null if there is none of that name.
  const Object* method(std::string_view name) const;
  const Attribute* attribute(std::string_view name) const;

  std::string type_name() const override { return "type"; }

 private:
  Class(const std::type_info& held_type, bool is_operand, const Entry& constructor, const Entries& methods,
        const Entries& attributes);

  const std::type_info* held_type_;
  bool is_operand_;
  std::vector<Named> methods_;
  std::vector<Attribute> attributes_;
};

/// One of `classes()`.
const Class& class_of(const std::type_info& held_type);

class Instance : public Object, public std::enable_shared_from_this<Instance> {
 public:
  explicit Instance(const Class& type) : type_(&type) {}

  const Class& type() const { return *type_; }
  const Instance* instance() const override { return this; }
  /// Null unless what it holds is one.
  virtual const Stateful* stateful() const = 0;
  std::string type_name() const override { return std::string(type_->name()); }
  bool is_callable() const override { return type_->method("__call__") != nullptr; }
  Value call(const Arguments& arguments) const override;

 private:
  const Class* type_;
};

template <class T>
struct Holder final : Instance {
  template <class... Parts>
  explicit Holder(const Parts&... parts) : Instance(class_of(typeid(T))), held(parts...) {}
  /// For a class that passes for `T`'s wherever one is wanted.
  Holder(const Class* type, T value) : Instance(*type), held(std::move(value)) {}

  std::optional<Tensor> to_tensor() const override {
    if constexpr (std::is_convertible_v<T, Tensor>) return held;
    return std::nullopt;
  }

  const Stateful* stateful() const override {
    if constexpr (std::is_base_of_v<Stateful, T>) return &held;
    return nullptr;
  }

  mutable T held;
};

/// An instance that holds `T(parts...)`.
template <class T, class... Parts>
Value make_instance(const Parts&... parts) {
  return ObjectPtr(std::make_shared<const Holder<T>>(parts...));
}

/// Null unless the value is an instance that holds a `T`.
template <class T>
T* held_by(const Value& value) {
  const auto* holder = dynamic_cast<const Holder<T>*>(value.instance());
  return holder ? &holder->held : nullptr;
}

/// A parameter that takes an instance. A method that returns `value` returns the very object it was called
/// on.
template <class T>
struct Self {
  Value value;
  T* held = nullptr;

  T* operator->() const { return held; }
};

template <class T>
void read(const Argument& argument, Self<T>& out) {
  out = {*argument.value, held_by<T>(*argument.value)};
  if (!out.held) argument.reject("a " + std::string(class_of(typeid(T)).name()));
}

/// Calls `method` with `self` in front of the arguments.
Value call_method(const Object& method, const Value& self, Arguments arguments = {});

/// For `+=` and the like on an instance that is an operand.
[[noreturn]] void refuse_in_place_operator();

}  // namespace jacana::tools
