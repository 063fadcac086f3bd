// The Array API's questions about dtypes and about the library itself.
#include "jacana/dtype_info.hpp"
#include "jacana/inspect.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {
namespace {

DType dtype_in(const Value& value, std::string_view function) {
  const std::optional<Tensor> tensor =
      value.get<DType>() || value.is_number() ? std::nullopt : value.to_tensor();
  return tensor ? tensor->dtype() : read_as<DType>(value, function, "type");
}

Value float_record(const Value& type) {
  const FloatInfo info = finfo(dtype_in(type, "finfo"));
  return record_of("finfo_object", {{"bits", info.bits},
                                    {"eps", info.eps},
                                    {"max", info.max},
                                    {"min", info.min},
                                    {"smallest_normal", info.smallest_normal},
                                    {"dtype", info.dtype}});
}

Value integer_record(const Value& type) {
  const IntegerInfo info = iinfo(dtype_in(type, "iinfo"));
  return record_of("iinfo_object",
                   {{"bits", info.bits}, {"max", info.max}, {"min", info.min}, {"dtype", info.dtype}});
}

bool is_of_kind(DType dtype, const Value& kinds) {
  const Argument argument{&kinds, "isdtype", "kind"};
  bool found = false;
  for (const Value& kind : argument.items()) {
    const auto* name = kind.get<std::string>();
    found = (name ? isdtype(dtype, *name) : read_as<DType>(kind, "isdtype", "kind") == dtype) || found;
  }
  return found;
}

struct NamespaceInfo {};
using This = const Self<NamespaceInfo>&;

void check_device(const std::optional<std::string>& device) {
  if (device) Tensor(0).to_device(*device);
}

Value default_dtypes(This /*self*/, const std::optional<std::string>& device) {
  check_device(device);
  return dict_of({{"real floating", float64},
                  {"complex floating", complex128},
                  {"integral", int64},
                  {"indexing", int64}});
}

/// The standard wants only its own dtypes here.
Value standard_dtypes(This /*self*/, const std::optional<std::string>& device, const Value& kind) {
  check_device(device);
  std::vector<Named> found;
  for (const DType dtype : all_dtypes) {
    if (!is_half(dtype) && (kind.is_none() || is_of_kind(dtype, kind)))
      found.push_back({std::string(to_string(dtype)), dtype});
  }
  return dict_of(found);
}

Value device_names(This /*self*/) {
  const std::vector<std::string> names = devices();
  return tuple_of(Values(names.begin(), names.end()));
}

Value capabilities(This /*self*/) {
  return dict_of({{"boolean indexing", true}, {"data-dependent shapes", true}, {"max dimensions", max_rank}});
}

}  // namespace

Entries dtype_functions() {
  return {
      {"finfo(type, /)", float_record, "The limits of a float dtype."},
      {"iinfo(type, /)", integer_record, "The limits of an integer dtype."},
      {"can_cast(from_, to, /)",
       +[](const Value& from, DType to) { return can_cast(dtype_in(from, "can_cast"), to); },
       "Whether promotion within a kind takes one dtype to the other."},
      {"isdtype(dtype, kind)", is_of_kind,
       "Whether a dtype is of a kind, such as 'integral', or of one of several."},
      {"__array_namespace_info__()", +[] { return make_instance<NamespaceInfo>(); },
       "The Array API's inspection object."},
  };
}

Class namespace_info_class() {
  return {std::type_identity<NamespaceInfo>(),
          {"_NamespaceInfo()", +[] { return make_instance<NamespaceInfo>(); }, "What this library supports."},
          {
              {"capabilities(self)", capabilities, "The optional features of the standard that are there."},
              {"default_device(self)", +[](This /*self*/) { return Value("cpu"); }, "Where new tensors go."},
              {"default_dtypes(self, *, device=None)", default_dtypes, "The default dtype of each kind."},
              {"devices(self)", device_names, "What device= accepts."},
              {"dtypes(self, *, device=None, kind=None)", standard_dtypes, "The standard's dtypes, by name."},
          }};
}

}  // namespace jacana::tools
