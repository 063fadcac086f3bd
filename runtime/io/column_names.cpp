#include "runtime/io/column_names.hpp"

#include <clocale>
#include <cwctype>

#include "runtime/io/cell.hpp"
#include "runtime/io/encoding.hpp"
#include "runtime/io/records.hpp"

namespace jacana::io {
namespace {

/// Gives this thread Unicode's letter cases and transliterations, whatever locale the program has.
class UnicodeLocale {
 public:
  UnicodeLocale() {
    static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    outer_ = uselocale(unicode);
  }
  UnicodeLocale(const UnicodeLocale&) = delete;
  UnicodeLocale& operator=(const UnicodeLocale&) = delete;
  ~UnicodeLocale() { uselocale(outer_); }

 private:
  locale_t outer_;
};

/// Small Latin letters lose their accents. Other alphabets stay, since a theta is no "th".
std::wstring plain_letters(wchar_t letter) {
  const bool accented = (letter >= 0xC0 && letter < 0x250) || (letter >= 0x300 && letter < 0x370) ||
                        (letter >= 0x1E00 && letter < 0x1F00);
  const std::optional<std::string> ascii =
      accented
          ? converted({reinterpret_cast<const char*>(&letter), sizeof(letter)}, "WCHAR_T", "ASCII//TRANSLIT")
          : std::nullopt;
  return ascii && ascii != "?" ? std::wstring(ascii->begin(), ascii->end()) : std::wstring(1, letter);
}

std::wstring folded(std::string_view name) {
  const std::string bytes = converted(name, "UTF-8", "WCHAR_T").value_or("");
  std::wstring letters(bytes.size() / sizeof(wchar_t), L' ');
  bytes.copy(reinterpret_cast<char*>(letters.data()), bytes.size());
  std::wstring key;
  for (const wchar_t letter : letters) {
    if (std::wstring_view(L" \t\n_\u00A0\u202F").find(letter) == std::wstring_view::npos)
      key += plain_letters(static_cast<wchar_t>(std::towlower(letter)));
  }
  return key;
}

std::string_view without_unit(std::string_view name) {
  if (name.ends_with(')') || name.ends_with(']')) return trim(name.substr(0, name.find_first_of("([")));
  // "y/x" is a ratio, so without brackets only a known unit counts.
  const std::size_t mark = name.find_first_of("/,");
  return mark != std::string_view::npos && is_unit(trim(name.substr(mark + 1))) ? trim(name.substr(0, mark))
                                                                                : name;
}

}  // namespace

std::vector<std::size_t> matching_names(const std::vector<std::string>& names, const std::string& wanted) {
  std::vector<std::size_t> found;
  const auto finds = [&](const auto& matches) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (matches(names[i])) found.push_back(i);
    }
    return !found.empty();
  };
  if (finds([&](std::string_view name) { return name == wanted; }) ||
      finds([&](std::string_view name) { return without_unit(name) == wanted; }))
    return found;
  const UnicodeLocale locale;
  const std::wstring key = folded(wanted);
  if (!key.empty())
    finds([&](std::string_view name) { return folded(name) == key || folded(without_unit(name)) == key; });
  return found;
}

}  // namespace jacana::io
