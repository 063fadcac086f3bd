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

ColumnNames::ColumnNames(std::vector<std::string> names) : names_(std::move(names)) {
  for (std::size_t i = 0; i < names_.size(); ++i) exact_[names_[i]].push_back(i);
}

std::vector<std::size_t> ColumnNames::matching(const std::string& wanted) const {
  if (const auto found = exact_.find(wanted); found != exact_.end()) return found->second;
  const UnicodeLocale locale;
  const std::scoped_lock lock(mutex_);
  if (unitless_.empty()) index_loosely();
  if (const auto found = unitless_.find(wanted); found != unitless_.end()) return found->second;
  const auto found = folded_.find(folded(wanted));
  return found == folded_.end() || found->first.empty() ? std::vector<std::size_t>() : found->second;
}

void ColumnNames::index_loosely() const {
  Positions<std::string_view> unitless;
  Positions<std::wstring> keys;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const std::string_view bare = without_unit(names_[i]);
    unitless[bare].push_back(i);
    keys[folded(names_[i])].push_back(i);
    if (bare != names_[i]) keys[folded(bare)].push_back(i);
  }
  unitless_ = std::move(unitless);
  folded_ = std::move(keys);
}

}  // namespace jacana::io
