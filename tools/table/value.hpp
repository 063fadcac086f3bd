#pragma once

#include <optional>
#include <variant>

#include "jacana/tensor.hpp"

/// The dynamic values through which Python and the driver's language call the library.
namespace jacana::tools {

class Instance;
class KeyIndex;
class Object;
struct Container;
using ObjectPtr = std::shared_ptr<const Object>;
using ContainerPtr = std::shared_ptr<const Container>;

/// How deep containers, and functions that wrap functions, may go. It keeps recursion off the stack's end.
inline constexpr int max_nesting = 100;

class Value {
 public:
  /// None.
  Value();
  Value(bool value);
  Value(int value);
  Value(std::int64_t value);
  /// One past the range of int64 is kept only to be shown, or to become a tensor.
  Value(std::uint64_t value);
  Value(double value);
  Value(std::complex<double> value);
  Value(std::string value);
  Value(const char* value);
  Value(DType value);
  Value(Tensor value);
  Value(ObjectPtr value);
  Value(Container value);
  /// A list.
  Value(const Tensors& values);

  // Out of line, which halves the time to compile each file of the table.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <class T>
  const T* get() const {
    return std::get_if<T>(&held_);
  }
  const Object* object() const;
  const Instance* instance() const;
  bool is_none() const { return held_.index() == 0; }
  bool is_number() const;

  /// Null unless this is a list, a tuple, a record or a dict, of ours or of the host language.
  ContainerPtr open() const;
  /// Numbers are weak. Empty for containers and for what is no array.
  std::optional<Tensor> to_tensor() const;
  std::string type_name() const;
  int depth() const;

  /// Equal in type and content. Floats are compared by their bits; tensors are never the same.
  bool same_as(const Value& other) const;

  /// These two are for a container of ours, which is copied if anything else refers to it.
  void replace_item(std::size_t position, const Value& item);
  /// For a dict that lacks the key.
  void add_item(const Value& key, const Value& item);

 private:
  /// Null unless this is the only reference to it.
  Container* own_container();

  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::complex<double>, std::string,
               DType, Tensor, ContainerPtr, ObjectPtr>
      held_;
};

using Values = std::vector<Value>;

struct Container {
  /// A record is a tuple whose items have names.
  enum class Kind : std::uint8_t { list, tuple, record, dict };

  Kind kind = Kind::tuple;
  Values items;
  Values keys;    ///< A dict's keys, or a record's field names.
  Value type;     ///< A record's name, or the host's class if it is not the plain one.
  int depth = 0;  ///< Set when it becomes a `Value`.
  /// Set then too, if the keys are many.
  std::shared_ptr<KeyIndex> index;

  bool is_dict() const { return kind == Kind::dict; }
  /// Null if there is no such key or field.
  const Value* find(const Value& key) const;
};

Value tuple_of(Values items);
Value tuple_of(const Shape& shape);
Value list_of(Values items);

struct Named {
  std::string name;
  Value value;
};
Value record_of(const char* type, const std::vector<Named>& fields);
Value dict_of(const std::vector<Named>& entries);

struct Arguments {
  Values positional;
  std::vector<Named> keywords;
};

/// A function, or anything that belongs to the host language.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string type_name() const { return "function"; }
  virtual bool is_callable() const { return true; }
  virtual Value call(const Arguments& arguments) const = 0;

  virtual ContainerPtr open() const { return nullptr; }
  /// The items of a generator, a set or the like, which may use it up. Null for text and for arrays.
  virtual ContainerPtr drain() const { return nullptr; }
  virtual std::optional<Tensor> to_tensor() const { return std::nullopt; }
  virtual std::optional<DType> to_dtype() const { return std::nullopt; }
  virtual std::optional<std::string> to_path() const { return std::nullopt; }
  /// Null unless this is, or wraps, an instance of a class of the table.
  virtual const Instance* instance() const { return nullptr; }
  /// True if `same_as` will go on giving the same answers, so that a cache may rely on it.
  virtual bool is_hashable() const { return true; }
  virtual bool same_as(const Object& other) const { return this == &other; }
  virtual int depth() const { return 0; }
};

/// Throws if `depth` is past `max_nesting`, and otherwise returns it.
int checked_nesting(int depth);

/// The number, or truth value, in a tensor of one element.
Value item_of(const Tensor& tensor);

}  // namespace jacana::tools
