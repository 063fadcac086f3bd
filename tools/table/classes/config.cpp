#include "jacana/inspect.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {
namespace {

struct Config {};

template <auto get>
Value getter(const Self<Config>& /*self*/) {
  if constexpr (std::is_same_v<decltype(get()), std::string_view>) {
    return std::string(get());
  } else {
    return get();
  }
}

template <class T, void (*set)(T)>
void setter(const Self<Config>& /*self*/, T value) {
  set(value);
}

}  // namespace

Class config_class() {
  return {
      std::type_identity<Config>(),
      {"_Config()", +[] { return make_instance<Config>(); }, "Settings for the whole process."},
      {},
      {
          {"threads(self)", getter<config::threads>, "How many threads a kernel may use."},
          {"threads(self, value)", setter<std::int64_t, config::set_threads>, ""},
          {"memory_limit(self)", getter<config::memory_limit>, "Bytes that a batched Jacobian may hold."},
          {"memory_limit(self, value)", setter<std::int64_t, config::set_memory_limit>, ""},
          {"check_nans(self)", getter<config::check_nans>, "Whether the operation that makes a NaN raises."},
          {"check_nans(self, value)", setter<bool, config::set_check_nans>, ""},
          {"isa(self)", getter<config::isa>, "'avx512', 'avx2' or 'portable'."},
          {"isa(self, value)", setter<std::string_view, config::set_isa>, ""},
      }};
}

}  // namespace jacana::tools
