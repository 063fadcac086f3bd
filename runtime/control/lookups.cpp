#include "runtime/control/lookups.hpp"

#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {

using namespace trace;

std::vector<Lookup> extract_lookups(Program& body, const Mask& tables) {
  constexpr std::int64_t least_ratio = 16;
  std::unordered_map<TensorId, std::size_t> places;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (tables[i]) places.emplace(id_of(body.inputs[i]), i);
  }
  std::vector<Lookup> lookups;
  std::erase_if(body.equations, [&](const Equation& equation) {
    if (equation.properties().role != Role::gather) return false;
    const auto place = places.find(id_of(equation.inputs[0]));
    if (place == places.end() || equation.outputs[0].size() > equation.inputs[0].size() / least_ratio)
      return false;
    lookups.push_back({place->second, equation.properties().axis, equation.inputs[1], equation.outputs[0]});
    return true;
  });
  return lookups;
}

Tensor scattered_steps(const Lookup& lookup, const TensorType& table, const Tensor& positions,
                       const Tensor& cotangents) {
  const Tensor zeros = or_zeros({}, {table.dtype, prepended(1, table.shape)});
  return reshaped(scattered(zeros, positions, cotangents, lookup.axis + 1, Update::add), table.shape);
}

}  // namespace jacana::ops
