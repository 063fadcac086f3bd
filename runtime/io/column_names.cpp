#include "runtime/io/column_names.hpp"

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <memory>

#include "runtime/io/cell.hpp"
#include "runtime/io/encoding.hpp"

namespace jacana::io {
namespace {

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

std::wstring folded(const std::string& name) {
  // Unicode's letter cases and transliterations, whatever locale the program has.
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const std::unique_ptr<std::remove_pointer_t<locale_t>, locale_t (*)(locale_t)> outer(uselocale(unicode),
                                                                                       uselocale);
  std::wstring letters(name.size(), L' ');
  if (std::mbstowcs(letters.data(), name.c_str(), name.size()) == SIZE_MAX) return {};
  std::wstring key;
  for (const wchar_t letter : letters) {
    if (letter != 0 && std::wstring_view(L" \t\n_\u00A0\u202F").find(letter) == std::wstring_view::npos)
      key += plain_letters(static_cast<wchar_t>(std::towlower(letter)));
  }
  return key;
}

std::string_view without_unit(std::string_view name) {
  if (name.ends_with(')') || name.ends_with(']')) return trim(name.substr(0, name.find_first_of("([")));
  if (name.ends_with("\uFF09")) return trim(name.substr(0, name.find("\uFF08")));
  // "y/x" is a ratio, so without brackets only a known unit counts.
  const std::size_t mark = name.find_first_of("/,");
  return mark != std::string_view::npos && is_unit(trim(name.substr(mark + 1))) ? trim(name.substr(0, mark))
                                                                                : name;
}

bool is_unit_symbol(std::string_view symbol) {
  constexpr std::string_view units =
      " s sec min h m g A V W J N K C F T L l M S Hz Pa eV mol bar psi Torr Ohm ohm \u03a9 rad deg Deg degC "
      "AU \u00b0 \u00b0C \u00b0F % dB dBm rpm ppm a.u. RFU counts arb. Second second Volt Volts seconds "
      "minutes hours days meters metres volts amps grams degrees ";
  for (const std::string_view power : {"^2", "^3", "^-1", "-1", "\u00b2", "\u00b3"}) {
    if (symbol.ends_with(power)) symbol.remove_suffix(power.size());
  }
  const auto prefixes = {"", "p", "n", "u", "\u00b5", "\u03bc", "m", "c", "h", "k", "M", "G"};
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return symbol.starts_with(prefix) && is_listed(symbol.substr(prefix.size()), units);
  });
}

}  // namespace

bool is_unit(std::string_view text) {
  const std::size_t slash = text.find('/');
  return (text.starts_with("1/") || is_unit_symbol(text.substr(0, slash))) &&
         (slash == std::string_view::npos || is_unit_symbol(text.substr(slash + 1)));
}

ColumnNames::ColumnNames(const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string bare(without_unit(names[i]));
    exact_[names[i]].push_back(i);
    folded_[folded(names[i])].push_back(i);
    if (bare == names[i]) continue;
    unitless_[bare].push_back(i);
    folded_[folded(bare)].push_back(i);
  }
}

std::vector<std::size_t> ColumnNames::matching(const std::string& wanted) const {
  if (const auto found = exact_.find(wanted); found != exact_.end()) return found->second;
  if (const auto found = unitless_.find(wanted); found != unitless_.end()) return found->second;
  const auto found = folded_.find(folded(wanted));
  return found == folded_.end() || found->first.empty() ? std::vector<std::size_t>() : found->second;
}

}  // namespace jacana::io
