#include "runtime/io/safetensors.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/io/elements.hpp"
#include "runtime/io/file.hpp"

namespace jacana::io {
namespace {

using nlohmann::json;

constexpr std::int64_t length_bytes = 8;
/// The format's own limit.
constexpr std::uint64_t longest_header = 100'000'000;
constexpr int deepest_header = 8;
constexpr const char* metadata_key = "__metadata__";
constexpr std::string_view complex128_prefix = "jacana.complex128:";

/// In the order of `all_dtypes`.
constexpr std::array<std::string_view, all_dtypes.size() - 1> dtype_names = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64", "C64"};

std::string header_text(JsonMembers header, Metadata metadata, const std::string& path) {
  for (auto& [name, value] : metadata) value = json_string(value, path);
  if (!metadata.empty()) header[metadata_key] = json_object(metadata, path);
  std::string text = json_object(header, path);
  text.append((length_bytes - (text.size() % length_bytes)) % length_bytes, ' ');
  if (text.size() <= longest_header) return text;
  fail_to("write", path, "the names take more than the format's 100 MB. Use several files");
}

std::size_t keys_under(const json& value) {
  if (!value.is_structured()) return 0;
  std::size_t count = value.is_object() ? value.size() : 0;
  for (const json& item : value) count += keys_under(item);
  return count;
}

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::string& path) : path_(path), file_(path) {}

  Archive run(bool with_tensors) {
    try {
      json header = read_header();
      Archive archive;
      if (header.contains(metadata_key) && !header[metadata_key].is_null())
        archive.metadata = header[metadata_key].get<Metadata>();
      header.erase(metadata_key);
      std::vector<Place> places;
      for (const auto& [name, fields] : header.items())
        places.push_back(place_of(name, fields, archive.metadata));
      check_tiling(places);
      if (!with_tensors) return archive;
      for (const Place& place : places) archive.tensors.emplace(place.name, read_tensor(place));
      return archive;
    } catch (const json::exception&) {
      refuse("its header is not a table of tensors");
    }
  }

 private:
  struct Place {
    std::string name;
    TensorType type;
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  [[noreturn]] void refuse(const std::string& reason) const {
    throw ValueError(fmt::format("'{}' is cut off, damaged or not a safetensors file: {}. Use another copy.",
                                 path_, reason));
  }

  json read_header() {
    std::uint64_t length = 0;
    if (file_.size() < length_bytes) refuse(fmt::format("it has only {} bytes", file_.size()));
    file_.read(0, length_bytes, &length);
    if (std::cmp_greater(length, file_.size() - length_bytes))
      refuse(fmt::format("it has {} bytes, and claims a header of {}", file_.size(), length));
    if (length > longest_header)
      refuse(fmt::format("its header takes {} bytes, and the limit is {}", length, longest_header));
    std::string text(length, ' ');
    file_.read(length_bytes, std::ssize(text), text.data());
    data_start_ = length_bytes + std::ssize(text);
    const std::optional<std::size_t> keys = count_json_keys(text);
    if (!keys) refuse(fmt::format("its header nests more than {} levels deep", deepest_header));
    json header = json::parse(text);
    if (!header.is_object()) refuse("its header is not a JSON object");
    // The format forbids it, and the parser would keep the last.
    if (keys_under(header) != keys) refuse("its header has a key twice");
    return header;
  }

  Shape whole_numbers(const json& list, const std::string& name) const {
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&json::is_number_unsigned))) {
      refuse(fmt::format("\"{}\" has a bad shape or offset", name));
    }
    return list.get<Shape>();
  }

  Place place_of(const std::string& name, const json& fields, const Metadata& metadata) const {
    const auto dtype = fields.at("dtype").get<std::string>();
    const auto* known = std::ranges::find(dtype_names, dtype);
    if (known == dtype_names.end()) {
      throw ValueError(fmt::format("'{}': \"{}\" has the dtype {}, which Jacana lacks. Save it in another.",
                                   path_, name, dtype));
    }
    TensorType type{all_dtypes[known - dtype_names.begin()], whole_numbers(fields.at("shape"), name)};
    if (metadata.contains(std::string(complex128_prefix) + name) && type.dtype == float64 &&
        type.rank() > 0 && type.shape.back() == 2) {
      type.dtype = complex128;
      type.shape.pop_back();
    }
    if (!is_possible(type)) refuse(fmt::format("\"{}\" has an impossible shape", name));
    const Shape offsets = whole_numbers(fields.at("data_offsets"), name);
    if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
        offsets[1] - offsets[0] != type.bytes()) {
      refuse(fmt::format("the bytes of \"{}\" do not match its shape", name));
    }
    return {name, std::move(type), offsets[0], offsets[1]};
  }

  /// The tensors must cover the data exactly, so that nothing is allocated that the file does not hold.
  void check_tiling(std::vector<Place>& places) const {
    std::ranges::sort(places, {}, [](const Place& place) { return std::pair(place.begin, place.end); });
    std::int64_t end = 0;
    for (const Place& place : places) {
      if (place.begin != end)
        refuse(fmt::format("\"{}\" overlaps another tensor, or follows a gap", place.name));
      end = place.end;
    }
    if (end != file_.size() - data_start_)
      refuse(fmt::format("its tensors take {} bytes, but it holds {}", end, file_.size() - data_start_));
  }

  Tensor read_tensor(const Place& place) const {
    return tensor_from_bytes(place.type, [&](std::span<char> bytes) {
      file_.read(data_start_ + place.begin, std::ssize(bytes), bytes.data());
    });
  }

  std::string path_;
  InputFile file_;
  std::int64_t data_start_ = 0;
};

}  // namespace

std::string json_string(const std::string& text, const std::string& path) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail_to("write", path, "a name is not valid UTF-8. Rename it");
  }
}

std::string json_object(const JsonMembers& members, const std::string& path) {
  std::string text;
  for (const auto& [name, value] : members)
    text += (text.empty() ? "" : ",") + json_string(name, path) + ":" + value;
  return "{" + text + "}";
}

std::optional<std::size_t> count_json_keys(std::string_view text) {
  std::size_t keys = 0;
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') quoted = !quoted;
    if (quoted && letter == '\\') ++i;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
    if (!quoted && (letter == '[' || letter == '{') && ++depth > deepest_header) return std::nullopt;
    if (!quoted && letter == ':') ++keys;
  }
  return keys;
}

void write_safetensors(const std::string& path, const Archive& archive) {
  if (archive.tensors.contains(metadata_key))
    fail_to("write", path, fmt::format("the format keeps the name {} for itself. Use another", metadata_key));
  // The widest elements go first, so that every tensor is aligned.
  std::vector<std::pair<std::string, Tensor>> ordered(archive.tensors.begin(), archive.tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& item) { return itemsize(item.second.dtype()); });
  Tensors tensors;
  for (const auto& item : ordered) tensors.push_back(item.second);
  eval(tensors);

  JsonMembers header;
  Metadata metadata = archive.metadata;
  std::vector<std::string_view> pieces(2);
  std::int64_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    TensorType type = type_of(tensor);
    if (type.dtype == complex128) {
      metadata[std::string(complex128_prefix) + name] = "real and imaginary parts along the last axis";
      type.dtype = float64;
      type.shape.push_back(2);
    }
    header[name] = fmt::format(R"({{"data_offsets":[{},{}],"dtype":"{}","shape":[{}]}})", end,
                               end + type.bytes(), dtype_names[type.dtype], fmt::join(type.shape, ","));
    end += type.bytes();
    pieces.push_back(bytes_of(tensor));
  }
  const std::string text = header_text(std::move(header), std::move(metadata), path);
  const auto length = std::bit_cast<std::array<char, length_bytes>>(std::uint64_t{text.size()});
  pieces[0] = {length.data(), length.size()};
  pieces[1] = text;
  replace_file(path, pieces);
}

Archive read_safetensors(const std::string& path) { return SafetensorsReader(path).run(true); }

Metadata read_safetensors_metadata(const std::string& path) {
  return SafetensorsReader(path).run(false).metadata;
}

}  // namespace jacana::io
