#include "tools/table/table.hpp"

#include <limits>
#include <numbers>

#include "jacana/inspect.hpp"
#include "jacana/manipulation.hpp"
#include "tools/table/builtin.hpp"

namespace jacana::tools {

std::vector<Named> public_names() {
  std::vector<Named> names = {{"pi", std::numbers::pi},
                              {"e", std::numbers::e},
                              {"inf", std::numeric_limits<double>::infinity()},
                              {"nan", std::numeric_limits<double>::quiet_NaN()},
                              {"newaxis", {}}};
  for (const DType dtype : all_dtypes) names.push_back({std::string(to_string(dtype)), dtype});
  for (const auto topic :
       {creation_functions, elementwise_functions, manipulation_functions, reduction_functions,
        derivative_functions, transform_functions, inspection_functions, fitting_functions}) {
    for (const Entry& entry : topic()) {
      const auto builtin = std::make_shared<const Builtin>(entry);
      names.push_back({std::string(builtin->name()), ObjectPtr(builtin)});
    }
  }
  return names;
}

std::span<const Setting> settings() {
  static constexpr std::array all = {
      Setting{"threads", [] { return Value(config::threads()); },
              [](const Value& v) { config::set_threads(read_as<std::int64_t>(v, "config", "threads")); }},
      Setting{"memory_limit", [] { return Value(config::memory_limit()); },
              [](const Value& v) {
                config::set_memory_limit(read_as<std::int64_t>(v, "config", "memory_limit"));
              }},
      Setting{"isa", [] { return Value(std::string(config::isa())); },
              [](const Value& v) { config::set_isa(read_as<std::string_view>(v, "config", "isa")); }},
  };
  return all;
}

std::span<const Property> tensor_properties() {
  static constexpr std::array all = {
      Property{"shape", [](const Tensor& x) { return tuple_of(x.shape()); }},
      Property{"dtype", [](const Tensor& x) { return Value(x.dtype()); }},
      Property{"ndim", [](const Tensor& x) { return Value(x.ndim()); }},
      Property{"size", [](const Tensor& x) { return Value(x.size()); }},
      Property{"device", [](const Tensor& x) { return Value(x.device()); }},
      Property{"T", [](const Tensor& x) { return Value(transpose(x)); }},
      Property{"mT", [](const Tensor& x) { return Value(matrix_transpose(x)); }},
  };
  return all;
}

}  // namespace jacana::tools
