#include "tools/table/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "tools/table/key_index.hpp"

namespace jacana::tools {
namespace {

bool same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

bool all_same(const Values& a, const Values& b) {
  return std::ranges::equal(a, b, [](const Value& x, const Value& y) { return x.same_as(y); });
}

Value keyed(Container::Kind kind, Value type, const std::vector<Named>& entries) {
  Container container{.kind = kind, .type = std::move(type)};
  for (const auto& [name, value] : entries) {
    container.keys.emplace_back(name);
    container.items.push_back(value);
  }
  return container;
}

/// An object may hold values that `depth` cannot see, as a pullback does, so a chain of them has no bound.
/// Those that lie deep are left to the outermost call, which keeps recursion off the stack's end.
void release(ObjectPtr& object) {
  constexpr int deepest = 16;
  thread_local struct {
    int depth = 0;
    std::vector<ObjectPtr>* postponed = nullptr;
  } releases;
  if (releases.depth == deepest) return releases.postponed->push_back(std::move(object));
  std::vector<ObjectPtr> postponed;
  if (releases.depth++ == 0) releases.postponed = &postponed;
  object.reset();
  while (!postponed.empty()) {
    const ObjectPtr next = std::move(postponed.back());
    postponed.pop_back();
  }
  --releases.depth;
}

}  // namespace

Value::Value() = default;
Value::Value(bool value) : held_(value) {}
Value::Value(int value) : held_(std::int64_t{value}) {}
Value::Value(std::int64_t value) : held_(value) {}
Value::Value(std::uint64_t value) : held_(value) {
  if (std::in_range<std::int64_t>(value)) held_ = static_cast<std::int64_t>(value);
}
Value::Value(double value) : held_(value) {}
Value::Value(std::complex<double> value) : held_(value) {}
Value::Value(std::string value) : held_(std::move(value)) {}
Value::Value(const char* value) : held_(std::string(value)) {}
Value::Value(DType value) : held_(std::in_place_type<DType>, value) {}
Value::Value(Tensor value) : held_(std::move(value)) {}
Value::Value(ObjectPtr value) : held_(std::move(value)) {}
Value::Value(const Tensors& values) : Value(list_of(Values(values.begin(), values.end()))) {}

Value::Value(Container value) {
  int deepest = 0;
  for (const Value& item : value.items) deepest = std::max(deepest, item.depth());
  for (const Value& key : value.keys) deepest = std::max(deepest, key.depth());
  value.depth = checked_nesting(deepest + 1);
  value.index = value.keys.size() < KeyIndex::fewest_keys ? nullptr : std::make_shared<KeyIndex>();
  held_ = ContainerPtr(std::make_shared<Container>(std::move(value)));
}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;

Value::~Value() {
  if (auto* object = std::get_if<ObjectPtr>(&held_); object && object->use_count() == 1) release(*object);
}

const Object* Value::object() const {
  const auto* object = get<ObjectPtr>();
  return object ? object->get() : nullptr;
}

const Instance* Value::instance() const { return object() ? object()->instance() : nullptr; }

bool Value::is_number() const {
  return get<bool>() || get<std::int64_t>() || get<double>() || get<std::complex<double>>();
}

ContainerPtr Value::open() const {
  if (const auto* container = get<ContainerPtr>()) return *container;
  return object() ? object()->open() : nullptr;
}

std::optional<Tensor> Value::to_tensor() const {
  if (const auto* tensor = get<Tensor>()) return *tensor;
  if (const auto* number = get<double>()) return Tensor(*number);
  if (const auto* number = get<std::int64_t>()) return Tensor(*number);
  if (const auto* number = get<std::uint64_t>()) return Tensor(*number);
  if (const auto* number = get<bool>()) return Tensor(*number);
  if (const auto* number = get<std::complex<double>>()) return Tensor(*number);
  return object() ? object()->to_tensor() : std::nullopt;
}

std::string Value::type_name() const {
  if (object()) return object()->type_name();
  if (const auto* container = get<ContainerPtr>()) {
    constexpr std::array kinds = {"list", "tuple", "named tuple", "dict"};
    return kinds[static_cast<std::size_t>((*container)->kind)];
  }
  constexpr std::array names = {"None", "bool", "int", "int", "float", "complex", "str", "dtype", "Tensor"};
  return names[held_.index()];
}

int Value::depth() const {
  if (const auto* container = get<ContainerPtr>()) return (*container)->depth;
  return object() ? object()->depth() : 0;
}

bool Value::same_as(const Value& other) const {
  if (held_.index() != other.held_.index()) return false;
  if (const auto* a = get<std::uint64_t>()) return *a == *other.get<std::uint64_t>();
  if (const auto* a = get<std::int64_t>()) return *a == *other.get<std::int64_t>();
  if (const auto* a = get<bool>()) return *a == *other.get<bool>();
  if (const auto* a = get<std::string>()) return *a == *other.get<std::string>();
  if (const auto* a = get<DType>()) return *a == *other.get<DType>();
  if (const auto* a = get<double>()) return same_bits(*a, *other.get<double>());
  if (const auto* a = get<std::complex<double>>()) {
    const std::complex<double> b = *other.get<std::complex<double>>();
    return same_bits(a->real(), b.real()) && same_bits(a->imag(), b.imag());
  }
  if (const auto* held = get<ContainerPtr>()) {
    const Container& a = **held;
    const Container& b = **other.get<ContainerPtr>();
    return a.kind == b.kind && a.type.same_as(b.type) && all_same(a.keys, b.keys) &&
           all_same(a.items, b.items);
  }
  return object() ? object()->same_as(*other.object()) : is_none();
}

Container* Value::own_container() {
  const ContainerPtr& container = std::get<ContainerPtr>(held_);
  // The constructor made it without const.
  return container.use_count() == 1 ? const_cast<Container*>(container.get()) : nullptr;
}

void Value::replace_item(std::size_t position, const Value& item) {
  Container* own = own_container();
  // A shallower item might lower the depth, which only a look at all the items can tell. A small depth may
  // as well stay too high.
  constexpr int small_depth = 8;
  if (own && (own->depth <= small_depth || item.depth() >= own->items[position].depth())) {
    own->depth = std::max(own->depth, checked_nesting(item.depth() + 1));
    own->items[position] = item;
    return;
  }
  Container changed = *open();
  changed.items[position] = item;
  *this = std::move(changed);
}

void Value::add_item(const Value& key, const Value& item) {
  Container* own = own_container();
  if (!own || !own->index) {
    Container changed = *open();
    changed.keys.push_back(key);
    changed.items.push_back(item);
    *this = std::move(changed);
    return;
  }
  const int deeper = checked_nesting(std::max(key.depth(), item.depth()) + 1);
  // All that can fail comes before the first change.
  Value new_key = key;
  Value new_item = item;
  for (Values* values : {&own->keys, &own->items}) values->reserve(std::bit_ceil(values->size() + 1));
  own->index->add(key, own->keys.size());
  own->keys.push_back(std::move(new_key));
  own->items.push_back(std::move(new_item));
  own->depth = std::max(own->depth, deeper);
}

const Value* Container::find(const Value& key) const {
  const std::size_t position = index ? index->position_of(keys, key) : scan_for(keys, key);
  return position == keys.size() ? nullptr : &items[position];
}

Value tuple_of(Values items) { return Container{.kind = Container::Kind::tuple, .items = std::move(items)}; }
Value tuple_of(const Shape& shape) { return tuple_of(Values(shape.begin(), shape.end())); }
Value list_of(Values items) { return Container{.kind = Container::Kind::list, .items = std::move(items)}; }

Value record_of(const char* type, const std::vector<Named>& fields) {
  return keyed(Container::Kind::record, type, fields);
}

Value dict_of(const std::vector<Named>& entries) { return keyed(Container::Kind::dict, {}, entries); }

int checked_nesting(int depth) {
  if (depth <= max_nesting) return depth;
  throw ValueError(fmt::format(
      "a value is nested more than {} levels deep, or contains itself. Use a flatter one.", max_nesting));
}

Value item_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == bool_) return tensor.item<bool>();
  if (is_floating(dtype)) return tensor.item<double>();
  if (is_complex(dtype)) return tensor.item<std::complex<double>>();
  const bool fits =
      dtype != uint64 || tensor.item<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max();
  return fits ? Value(tensor.item<std::int64_t>()) : Value(Tensor(tensor.item<std::uint64_t>()));
}

}  // namespace jacana::tools
