#include "runtime/descent/memory.hpp"

#include <fmt/core.h>

#include <random>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/random.hpp"
#include "jacana/reduction.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::jd {
namespace {

std::int64_t entropy() {
  std::random_device device;
  return std::uniform_int_distribution<std::int64_t>()(device);
}

}  // namespace

Cell::Cell(state::Entries& entries, std::string name, Shape shape) {
  entries.push_back({std::move(name), slot_, {float64, std::move(shape)}, /*may_be_empty=*/true});
}

Tensor Cell::read_or(const Tensor& fresh) const {
  const Tensor held = read();
  return held.defined() && held.shape() == fresh.shape() ? held : fresh;
}

Tensor Cell::count() const { return read_or(zeros({})); }

void Cell::check_rows(std::string_view owner, std::int64_t rows) const {
  const Tensor held = read();
  if (!held.defined() || held.size() == rows) return;
  throw ShapeError(fmt::format("{}: there are {} losses now, but its state is for {}. Call reset() first.",
                               owner, rows, held.size()));
}

KeyStream::KeyStream(state::Entries& entries, std::optional<std::int64_t> seed)
    : key_(state::slot_holding(random::key(seed ? *seed : entropy()))), draws_(entries, "draws") {
  entries.push_back({"key", key_, {uint32, {2}}});
}

Tensor KeyStream::next(state::Transaction& changes) const {
  const Tensor count = draws_.count();
  draws_.write(changes, count + 1);
  return random::fold_in(state::read(key_), astype(count, int64));
}

void add_into(const state::SlotPointer& slot, const Tensor& term, state::Transaction& changes) {
  const Tensor held = state::read(slot);
  changes.set(slot, held.defined() ? held + term : term);
}

void reset_state(const state::Entries& entries) {
  state::Transaction changes("reset");
  for (const state::Entry& entry : entries) {
    if (entry.may_be_empty) {
      changes.set(entry.slot, {});
    } else if (dynamic_cast<const jacana::detail::VariableState*>(entry.slot.get()) != nullptr) {
      changes.set(entry.slot, ops::or_zeros({}, entry.type));
    }
  }
  changes.commit();
}

Tensor all_finite(const Tensor& x) { return all(isfinite(x)); }

}  // namespace jacana::jd
