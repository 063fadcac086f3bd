#include "jit/lazy/lookups.hpp"

#include <utility>

#include "jacana/error.hpp"
#include "jit/base/per_thread.hpp"
#include "jit/lazy/evaluate.hpp"

namespace jacana::lazy {
namespace {

struct Lookups {
  std::vector<std::weak_ptr<ir::Deferred>> values;
};

}  // namespace

void note_lookup(const ir::Value& value) {
  constexpr std::ptrdiff_t most = 256;
  auto& noted = base::per_thread<Lookups>().values;
  if (std::ssize(noted) == most) noted.erase(noted.begin(), noted.begin() + (most / 2));
  noted.push_back(value);
}

void evaluate_lookups() {
  for (const auto& noted : std::exchange(base::per_thread<Lookups>().values, {})) {
    // A failed check belongs to whoever reads that value.
    try {
      if (const ir::Value value = noted.lock()) evaluate({value});
    } catch (const IndexError&) {
      continue;
    } catch (const ValueError&) {
      continue;
    }
  }
}

}  // namespace jacana::lazy
