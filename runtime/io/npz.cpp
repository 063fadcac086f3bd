#include "runtime/io/npz.hpp"

#include <fmt/core.h>

#include <array>
#include <deque>
#include <utility>

#include "runtime/io/elements.hpp"
#include "runtime/io/encoding.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/libraries.hpp"
#include "runtime/io/npy.hpp"

namespace jacana::io {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr std::int64_t default_growth = std::int64_t{4} << 30;

std::string label_of(std::string_view name, const std::string& path) {
  return fmt::format("\"{}\" in '{}'", name, path);
}

class NpzReader {
 public:
  explicit NpzReader(const std::string& path)
      : path_(path), file_(path), archive_(LIBZIP(zip_open)(path.c_str(), ZIP_RDONLY, nullptr)) {
    if (!archive_) refuse("it has no readable list of contents");
  }

  NamedTensors run(std::optional<std::int64_t> max_bytes) const {
    const std::vector<zip_stat_t> listed = members(max_bytes.value_or(file_.size() + default_growth));
    // No checksum covers a name, but an archive has two copies of each, which libzip can compare.
    if (!Owned<zip_t>(LIBZIP(zip_open)(path_.c_str(), ZIP_RDONLY | ZIP_CHECKCONS, nullptr)))
      refuse("a member differs from its entry in the list of contents");
    NamedTensors tensors;
    for (const zip_stat_t& member : listed) {
      std::string_view name = member.name;
      if (!converted(name, "UTF-8", "UTF-8")) refuse("a member's name is not UTF-8");
      if (name.ends_with('/')) continue;
      if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
      if (!tensors.emplace(name, read(member, label_of(name, path_))).second)
        refuse(fmt::format("it has \"{}\" twice", name));
    }
    return tensors;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw ValueError(
        fmt::format("'{}' is cut off, damaged or not a .npz file: {}. Use another copy.", path_, reason));
  }

  /// No more is unpacked of a member than its stated size, so the limit can be checked before any work.
  std::vector<zip_stat_t> members(std::int64_t max_bytes) const {
    std::vector<zip_stat_t> found(LIBZIP(zip_get_num_entries)(archive_.get(), 0));
    std::int64_t room = max_bytes;
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (LIBZIP(zip_stat_index)(archive_.get(), i, 0, &found[i]) != 0)
        refuse(LIBZIP(zip_strerror)(archive_.get()));
      if (std::cmp_greater(found[i].size, room)) {
        throw ValueError(fmt::format(
            "'{}' unpacks to more than the limit of {} bytes. If you trust it, pass a larger max_bytes.",
            path_, max_bytes));
      }
      if (!could_hold(found[i])) refuse("a member is shorter than stated");
      room -= static_cast<std::int64_t>(found[i].size);
    }
    return found;
  }

  /// So nothing is allocated that the file could not fill. Methods that NumPy does not use get no such check.
  bool could_hold(const zip_stat_t& member) const {
    // At best, deflate repeats 258 bytes for two bits.
    constexpr std::uint64_t best_ratio = 1032;
    if (std::cmp_greater(member.comp_size, file_.size())) return false;
    if (member.comp_method == ZIP_CM_STORE) return member.size <= member.comp_size;
    return member.comp_method != ZIP_CM_DEFLATE || member.size / best_ratio <= member.comp_size;
  }

  Tensor read(const zip_stat_t& member, const std::string& label) const {
    const Owned<zip_file_t> file(LIBZIP(zip_fopen_index)(archive_.get(), member.index, 0));
    if (!file) refuse(LIBZIP(zip_strerror)(archive_.get()));
    const auto unpack = [&](void* destination, std::int64_t count) {
      // libzip counts what one call inflates in 32 bits.
      const std::int64_t got =
          LIBZIP(zip_fread)(file.get(), destination, std::min<std::int64_t>(count, 1 << 30));
      if (got < 0) refuse(LIBZIP(zip_file_strerror)(file.get()));
      return got;
    };
    const auto fill = [&](void* destination, std::int64_t count) {
      for (std::int64_t done = 0; done < count;) {
        const std::int64_t got = unpack(static_cast<char*>(destination) + done, count - done);
        if (got == 0) refuse("a member is shorter than stated");
        done += got;
      }
    };
    Tensor tensor = read_npy(fill, static_cast<std::int64_t>(member.size), label);
    // Reading past the end is what compares the checksum.
    char more = 0;
    if (unpack(&more, 1) != 0) refuse("a member is longer than stated");
    return tensor;
  }

  std::string path_;
  InputFile file_;
  Owned<zip_t> archive_;
};

/// Packs in memory, and leaves the file to `replace_file`: libzip would not sync it.
class Writer {
 public:
  explicit Writer(std::string path)
      : path_(std::move(path)), packed_(LIBZIP(zip_source_buffer_create)(nullptr, 0, 0, nullptr)) {
    if (packed_) archive_.reset(LIBZIP(zip_open_from_source)(packed_.get(), ZIP_TRUNCATE, nullptr));
    if (!archive_) throw std::bad_alloc();
    LIBZIP(zip_source_keep)(packed_.get());
  }

  /// The tensor must live until `finish`.
  void add(const std::string& name, const Tensor& tensor, bool compress) {
    constexpr std::size_t longest_name = 65'535 - suffix.size();
    if (name.size() > longest_name || name.find('\0') != std::string::npos)
      refuse(fmt::format("a name has a null character, or more than {} bytes", longest_name));
    if (!converted(name, "UTF-8", "UTF-8")) refuse("a name is not valid UTF-8. Rename it");
    const auto fragment = [](std::string_view bytes) {
      return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                   bytes.size()};
    };
    const std::array parts = {fragment(headers_.emplace_back(npy_header(tensor, label_of(name, path_)))),
                              fragment(bytes_of(tensor))};
    Owned<zip_source_t> source(
        LIBZIP(zip_source_buffer_fragment)(archive_.get(), parts.data(), tensor.size() == 0 ? 1 : 2, 0));
    check(source != nullptr);
    const std::string member = name + std::string(suffix);
    const zip_int64_t index =
        LIBZIP(zip_file_add)(archive_.get(), member.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
    check(index >= 0);
    std::ignore = source.release();
    // NumPy's level. libzip's own default is several times slower.
    constexpr zip_uint32_t level = 6;
    check(LIBZIP(zip_set_file_compression)(archive_.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                           compress ? level : 0) == 0);
  }

  void finish() {
    check(LIBZIP(zip_close)(archive_.get()) == 0);
    std::ignore = archive_.release();
    // libzip makes no archive without members. Such a one is an end record, with zeros in all its fields.
    const std::string bytes = headers_.empty() ? "PK\5\6" + std::string(18, '\0') : packed_bytes();
    replace_file(path_, std::array<std::string_view, 1>{bytes});
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const { fail_to("write", path_, reason); }

  void check(bool succeeded) const {
    if (!succeeded) refuse(LIBZIP(zip_strerror)(archive_.get()));
  }

  std::string packed_bytes() const {
    zip_stat_t status{};
    const bool opened =
        LIBZIP(zip_source_stat)(packed_.get(), &status) == 0 && LIBZIP(zip_source_open)(packed_.get()) == 0;
    std::string bytes(status.size, '\0');
    if (!opened || LIBZIP(zip_source_read)(packed_.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
      refuse("libzip did not give the archive back");
    return bytes;
  }

  std::string path_;
  std::deque<std::string> headers_;
  Owned<zip_source_t> packed_;
  Owned<zip_t> archive_;
};

}  // namespace

NamedTensors read_npz(const std::string& path, std::optional<std::int64_t> max_bytes) {
  return NpzReader(path).run(max_bytes);
}

void write_npz(const std::string& path, const NamedTensors& tensors, bool compress) {
  Tensors values;
  for (const auto& item : tensors) values.push_back(item.second);
  eval(values);
  Writer writer(path);
  for (const auto& [name, tensor] : tensors) writer.add(name, tensor, compress);
  writer.finish();
}

}  // namespace jacana::io
