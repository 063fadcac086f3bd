#pragma once

#include "jacana/indexing.hpp"
#include "tools/table/value.hpp"

/// The parts of a value: `x[i]`, `x.name` and the items of a loop.
namespace jacana::driver {

using tools::Value;

/// One of the things between brackets.
using Key = std::variant<Value, Slice, TensorSlice, Ellipsis>;
using Keys = std::vector<Key>;

/// For a dict. A tensor with no axes stands for its number, also in a tuple. Any other tensor is refused.
Value as_key(const Value& value);

Value get_item(const Value& object, const Keys& keys);
/// No other value changes, and if it throws, neither does this one.
void set_item(Value& object, const Keys& keys, const Value& item);
/// The same for `object[a][b] = item`.
void set_inner_item(Value& object, std::span<const Keys> path, const Value& item);

Value get_attribute(const Value& object, const std::string& name);
/// Those that are worth offering to someone who is typing.
std::vector<std::string> attribute_names(const Value& object);
void set_attribute(const Value& object, const std::string& name, const Value& value);

/// What `range` gives. A loop over it stores nothing.
Value make_range(std::int64_t start, std::int64_t stop, std::int64_t step);

/// The items of a list, a tuple or a range, the keys of a dict, or the rows of a tensor.
class Sequence {
 public:
  explicit Sequence(const Value& value);

  std::int64_t size() const { return size_; }
  Value operator[](std::int64_t position) const;
  /// Throws if they are too many to hold.
  tools::Values items() const;

 private:
  Value value_;
  std::int64_t size_ = 0;
};

}  // namespace jacana::driver
