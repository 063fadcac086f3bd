#include "tools/table/nest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/sparse.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {
namespace {

/// A sparse matrix is a nest with one leaf, its data. What replaces that keeps the pattern if it fits it.
Value map_matrix(const SparseMatrix& matrix, const std::function<Value(const Value&)>& replace) {
  Value replaced = replace(matrix.data());
  const auto* data = replaced.get<Tensor>();
  const bool fits =
      data && (!data->defined() || (data->ndim() > 0 && data->shape().back() == matrix.indices().size()));
  if (!fits) return replaced;
  return make_instance<SparseMatrix>(matrix.layout(), *data);
}

struct Mapping {
  const std::function<Value(const Value&)>& replace;
  bool (*keep)(const Value&) = nullptr;
  bool (*keep_in_dataclass)(const Value&) = nullptr;

  Value operator()(const Value& nest, bool in_dataclass = false, int depth = 0) const {
    if (const auto* matrix = held_by<SparseMatrix>(nest)) return map_matrix(*matrix, replace);
    if (nest.is_none() || (keep && keep(nest))) return nest;
    const ContainerPtr container = nest.open();
    if (!container)
      return in_dataclass && keep_in_dataclass && keep_in_dataclass(nest) ? nest : replace(nest);
    Container mapped{.kind = container->kind, .keys = container->keys, .type = container->type};
    mapped.items.reserve(container->items.size());
    in_dataclass = in_dataclass || is_dataclass(*container);
    for (const Value& item : container->items)
      mapped.items.push_back((*this)(item, in_dataclass, checked_nesting(depth + 1)));
    return mapped;
  }
};

/// Moves the leaves that are selected to a list, and leaves places behind.
std::function<Value(const Value&)> taking(Tensors& leaves, Skeleton::Selector select) {
  return [&leaves, select = std::move(select)](const Value& leaf) {
    std::optional<Tensor> tensor = select(leaf);
    if (!tensor) return leaf;
    leaves.push_back(std::move(*tensor));
    return Value(Tensor());
  };
}

bool is_place(const Value& leaf) { return leaf.get<Tensor>() && !leaf.get<Tensor>()->defined(); }

std::string describe(const Value& value) {
  const ContainerPtr container = value.open();
  return container ? fmt::format("a {} of {}", value.type_name(), container->items.size())
                   : value.type_name();
}

Tensor required_tensor(const Value& leaf, std::string_view what) {
  if (std::optional<Tensor> tensor = leaf.to_tensor()) return std::move(*tensor);
  throw TypeError(fmt::format("{} must have a tensor where it has {}.", what, describe(leaf)));
}

void check_setting(const Value& own, const Value& other, const Value& name, std::string_view what) {
  if (own.get<ContainerPtr>() || own.is_none() || other.is_none() || is_place(own) ||
      held_by<SparseMatrix>(own) || own.same_as(other))
    return;
  throw ValueError(
      fmt::format("{} must have the same value for '{}', which holds a setting and not data. To "
                  "let it differ, make it a tensor.",
                  what, *name.get<std::string>()));
}

/// `field` is the name of the innermost field of a dataclass that this is in, or null.
void match_below(const Value& frame, const Value& nest, std::string_view what, Skeleton::Missing missing,
                 Tensors& leaves, const Value* field = nullptr) {
  if (field) check_setting(frame, nest, *field, what);
  const bool absent = nest.is_none() && missing == Skeleton::Missing::undefined;
  if (is_place(frame)) leaves.push_back(absent ? Tensor() : required_tensor(nest, what));
  if (const auto* matrix = held_by<SparseMatrix>(frame)) {
    const auto* other = held_by<SparseMatrix>(nest);
    if (!absent && (!other || other->layout() != matrix->layout()))
      throw TypeError(fmt::format("{} must have a SparseMatrix of the same pattern. Use with_data.", what));
    leaves.push_back(absent ? Tensor() : other->data());
  }
  const auto* held = frame.get<ContainerPtr>();
  if (!held) return;
  const Container& container = **held;
  const ContainerPtr other = absent ? nullptr : open_like(container, nest, what);
  for (std::size_t i = 0; i < container.items.size(); ++i) {
    match_below(container.items[i], absent ? nest : counterpart(container, i, *other, what), what, missing,
                leaves, is_dataclass(container) ? &container.keys[i] : field);
  }
}

}  // namespace

bool is_dataclass(const Container& container) {
  return container.kind == Container::Kind::record && container.type.object() && !container.keys.empty();
}

bool is_setting(const Value& leaf) { return !data_leaf(leaf); }

bool is_plain_dataclass(const Value& value) {
  const ContainerPtr container = value.object() ? value.open() : nullptr;
  if (!container || !is_dataclass(*container)) return false;
  bool plain = true;
  map_leaves(*container, [&](const Value& leaf) {
    plain = plain && (leaf.is_number() || leaf.instance() || is_setting(leaf));
    return leaf;
  });
  return plain;
}

Value map_leaves(const Value& nest, const std::function<Value(const Value&)>& replace,
                 bool (*keep)(const Value&)) {
  return Mapping{replace, keep}(nest);
}

Value map_data(const Value& nest, const std::function<Value(const Value&)>& replace, bool in_dataclass) {
  return Mapping{replace, nullptr, is_setting}(nest, in_dataclass);
}

Skeleton::Skeleton(const Value& nest, Tensors& leaves, const Selector& select, bool (*keep)(const Value&))
    : frame_(map_leaves(nest, taking(leaves, select), keep)) {}

Skeleton::Skeleton(const Value& nest, Tensors& leaves, std::string_view what)
    : Skeleton(of_data(nest, leaves, [&](const Value& leaf) { return required_tensor(leaf, what); })) {}

Skeleton Skeleton::of_state(const Value& nest, Tensors& leaves, std::string_view what) {
  const auto take = taking(leaves, [&](const Value& leaf) { return required_tensor(leaf, what); });
  return Skeleton(Mapping{take, nullptr, [](const Value& leaf) { return !leaf.to_tensor(); }}(nest));
}

Skeleton Skeleton::of_operands(const Value& nest, Tensors& leaves) {
  return {nest, leaves, data_leaf, is_plain_dataclass};
}

Skeleton Skeleton::of_data(const Value& nest, Tensors& leaves, const Selector& select) {
  return Skeleton(map_data(nest, taking(leaves, select)));
}

Value Skeleton::fill(const Tensors& leaves) const {
  auto next = leaves.begin();
  return fill(next);
}

Value Skeleton::fill(Cursor& next) const {
  if (is_place(frame_)) return *next++;
  return fill_with([&] { return Value(*next++); });
}

Value Skeleton::fill_with(const std::function<Value()>& next) const {
  return map_leaves(
      frame_, [&](const Value& leaf) { return is_place(leaf) ? next() : leaf; },
      [](const Value& constant) { return constant.object() != nullptr; });
}

Tensors Skeleton::match(const Value& nest, std::string_view what, Missing missing) const {
  Tensors leaves;
  match_below(frame_, nest, what, missing, leaves);
  return leaves;
}

std::optional<Tensor> data_leaf(const Value& leaf) {
  return leaf.get<bool>() || leaf.get<std::int64_t>() ? std::nullopt : leaf.to_tensor();
}

ContainerPtr open_like(const Container& container, const Value& nest, std::string_view what) {
  ContainerPtr other = nest.open();
  if (other && is_dataclass(container) && is_dataclass(*other) &&
      !(container.type.same_as(other->type) &&
        std::ranges::equal(container.keys, other->keys, &Value::same_as))) {
    throw ValueError(fmt::format("{} must have a dataclass of the same class and attributes where it has {}.",
                                 what, describe(nest)));
  }
  if (other && other->is_dict() == container.is_dict() && other->items.size() == container.items.size()) {
    // Keys in another order are searched for, and a host's dict has no index until it becomes a `Value`.
    const bool in_order =
        !other->is_dict() || std::ranges::equal(container.keys, other->keys, &Value::same_as);
    return in_order ? other : Value(*other).open();
  }
  throw ValueError(fmt::format("{} must have a {} of {} where it has {}.", what,
                               container.is_dict()       ? "dict"
                               : is_dataclass(container) ? "dataclass"
                                                         : "list or tuple",
                               container.items.size(), describe(nest)));
}

const Value& counterpart(const Container& container, std::size_t position, const Container& other,
                         std::string_view what) {
  if (!container.is_dict()) return other.items[position];
  const Value& key = container.keys[position];
  if (other.keys[position].same_as(key)) return other.items[position];
  if (const Value* found = other.find(key)) return *found;
  const auto* text = key.get<std::string>();
  throw ValueError(
      fmt::format("{} has a dict that lacks {}.", what, text ? "the key '" + *text + "'" : "a key"));
}

std::pair<Value, Value> split_pair(const Value& result, std::string_view what) {
  const ContainerPtr pair = result.open();
  if (pair && !pair->is_dict() && pair->items.size() == 2) return {pair->items[0], pair->items[1]};
  throw TypeError(fmt::format("{}, but it returned {}.", what, describe(result)));
}

}  // namespace jacana::tools
