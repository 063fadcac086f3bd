#include "runtime/variables/entries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace jacana {
namespace state {
namespace {

void check_fits(std::string_view operation, const Entry& entry, const Tensor& value) {
  const auto fits = [](std::int64_t given, std::int64_t wanted) { return wanted == -1 || given == wanted; };
  if (value.dtype() == entry.type.dtype && std::ranges::equal(value.shape(), entry.type.shape, fits)) return;
  throw ValueError(
      fmt::format("{}: \"{}\" is {}, but {} is needed. Build the model as it was when this was saved.",
                  operation, entry.name, to_string(type_of(value)), to_string(entry.type)));
}

}  // namespace

std::vector<Variable> distinct(const std::vector<Variable>& variables) {
  std::unordered_set<const void*> seen;
  std::vector<Variable> kept;
  for (const Variable& variable : variables) {
    if (seen.insert(variable.identity()).second) kept.push_back(variable);
  }
  return kept;
}

SlotPointer slot_holding(const Tensor& value) {
  auto slot = std::make_shared<Slot>();
  slot->store({{type_of(value), buffer_of(value)}});
  return slot;
}

NamedTensors snapshot(const Entries& entries) {
  NamedTensors tensors;
  for (const Entry& entry : entries) {
    Tensor value = read(entry.slot);
    if (value.defined() && !tensors.emplace(entry.name, std::move(value)).second) {
      throw ValueError(fmt::format("two parts of the state are both named \"{}\". Rename one.", entry.name));
    }
  }
  return tensors;
}

void restore(std::string_view operation, const Entries& entries, const NamedTensors& tensors) {
  NamedTensors unused = tensors;
  Transaction transaction(operation);
  for (const Entry& entry : entries) {
    const auto found = unused.extract(entry.name);
    if (!found && !entry.may_be_empty) {
      throw ValueError(
          fmt::format("{}: there is no \"{}\" to load. Build the model as it was when this was saved.",
                      operation, entry.name));
    }
    if (found) check_fits(operation, entry, found.mapped());
    transaction.set(entry.slot, found ? found.mapped() : Tensor{});
  }
  if (!unused.empty()) {
    throw ValueError(
        fmt::format("{}: nothing here takes \"{}\". Build the model as it was when this was saved.",
                    operation, unused.begin()->first));
  }
  transaction.commit();
}

}  // namespace state

NamedTensors Stateful::state_dict() const {
  state::Entries entries;
  list_state(entries);
  return state::snapshot(entries);
}

void Stateful::load_state_dict(const NamedTensors& state) const {
  state::Entries entries;
  list_state(entries);
  state::restore("load_state_dict", entries, state);
}

}  // namespace jacana
