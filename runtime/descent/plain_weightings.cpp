#include "jacana/creation.hpp"
#include "jacana/nn.hpp"
#include "jacana/random.hpp"
#include "runtime/descent/rules.hpp"

// Weightings that read only the number of rows.
namespace jacana::jd {
namespace {

WeightingRule by_count(std::string_view name, std::function<Tensor(std::int64_t)> weights) {
  const auto weigh = [weights = std::move(weights)](const Tensor& matrix, Transaction& /*changes*/) {
    return weights(rows_of(matrix));
  };
  return {.name = name, .takes_square = false, .weigh = weigh, .ignores_values = true};
}

WeightingRule random_rule(const SeedOption& options) {
  WeightingRule rule{.name = "Random", .takes_square = false, .ignores_values = true};
  rule.weigh = [keys = KeyStream(rule.state, options.seed)](const Tensor& matrix, Transaction& changes) {
    return nn::softmax(random::normal(keys.next(changes), {rows_of(matrix)}));
  };
  return rule;
}

}  // namespace

MeanWeighting::MeanWeighting()
    : Weighting(by_count("Mean", [](std::int64_t rows) { return full({rows}, equal_weight(rows)); })) {}

SumWeighting::SumWeighting() : Weighting(by_count("Sum", [](std::int64_t rows) { return ones({rows}); })) {}

ConstantWeighting::ConstantWeighting(const Tensor& weights)
    : Weighting(by_count("Constant", [values = RowValues("Constant", "weights", weights)](std::int64_t rows) {
        return values.for_rows(rows);
      })) {}

RandomWeighting::RandomWeighting(const SeedOption& options) : Weighting(random_rule(options)) {}

}  // namespace jacana::jd
