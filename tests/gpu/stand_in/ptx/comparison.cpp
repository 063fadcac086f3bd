#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint32_t { less = 1, equal = 2, greater = 4, unordered = 8 };

std::optional<uint32_t> take_outcomes(Decoder& d) {
  static constexpr std::pair<std::string_view, uint32_t> comparisons[] = {
      {"eq", equal},
      {"ne", less | greater},
      {"lt", less},
      {"le", less | equal},
      {"gt", greater},
      {"ge", greater | equal},
      {"lo", less},
      {"ls", less | equal},
      {"hi", greater},
      {"hs", greater | equal},
      {"equ", equal | unordered},
      {"neu", less | greater | unordered},
      {"ltu", less | unordered},
      {"leu", less | equal | unordered},
      {"gtu", greater | unordered},
      {"geu", greater | equal | unordered},
      {"num", less | equal | greater},
      {"nan", unordered}};
  for (const auto& [name, outcomes] : comparisons) {
    if (d.take(name)) return outcomes;
  }
  return std::nullopt;
}

}  // namespace

bool decode_comparison(Decoder& d) {
  if (!d.is("setp")) return false;
  const std::optional<uint32_t> outcomes = take_outcomes(d);
  return outcomes &&
         with_type<uint16_t, uint32_t, uint64_t, int16_t, int32_t, int64_t, float, double>(
             d.type(), [&]<class T>(T) {
               const Slot output = d.output(type_of<bool>);
               return d.map(output,
                            {d.input(d.type()), d.input(d.type()), d.literal(*outcomes, type_of<uint32_t>)},
                            [](T a, T b, uint32_t wanted) {
                              const uint32_t outcome =
                                  (a < b ? less : 0U) | (a == b ? equal : 0U) | (a > b ? greater : 0U);
                              return (wanted & (outcome == 0 ? unordered : outcome)) != 0;
                            });
             });
}

}  // namespace jacana::test_gpu
