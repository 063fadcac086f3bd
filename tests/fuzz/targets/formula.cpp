#include "tests/fuzz/targets/programs.hpp"
#include "tools/driver/fit/fit.hpp"

namespace jacana::fuzz {
namespace {

/// The lines of the input are the model, the start, the bounds, the weights or after a '/' the deviations,
/// the loss, where to plot, the held parameters, a condition and a column of groups.
driver::FitRequest request_of(const std::string& input) {
  Strings lines = split(input, "\n");
  lines.resize(9);
  driver::FitRequest request{
      .path = "a.csv", .model = lines[0], .start = lines[1], .bounds = lines[2], .max_iterations = 4};
  if (lines[3].starts_with('/')) {
    request.sigma = lines[3].substr(1);
  } else if (!lines[3].empty()) {
    request.weights = lines[3];
  }
  if (!lines[4].empty()) request.loss = lines[4];
  if (!lines[5].empty()) request.plot = lines[5];
  request.fix = lines[6];
  if (!lines[7].empty()) request.where = {lines[7]};
  if (!lines[8].empty()) request.by = {lines[8]};
  return request;
}

bool fits(const std::string& input) {
  write_file("a.csv",
             "x,y,w,Flow Rate (l/min),max,label,blank\n"
             "1,2.1,1,5,1,a,\n2,3.9,0,,2,b,\n3,6.2,2,4,3,c,\n4,7.8,1,2,5,d,\n5,9.9,3,1,8,e,\n");
  return runs_cleanly(input, [&] {
    const driver::Fits fits = fit_model(request_of(input));
    for (const driver::Fit& fit : fits.groups) {
      require(!(fit.rss < 0), "a sum of squares is not negative");
      require(std::ssize(fit.estimates) <= fit.rows && fit.rows <= 5, "the rows determine the parameters");
      for (const driver::Estimate& estimate : fit.estimates)
        require(!(estimate.standard_error < 0) && !(estimate.margin < 0), "an uncertainty is not negative");
    }
    require(!as_table(fits).empty() && is_utf8(as_json(fits)), "a fit can be reported");
  });
}

Strings formula_seeds() {
  return {
      "y ~ a + b*x\na=0,b=1",
      "log(y) = a*(1-exp(-b*x))\na=2; b=1e-1\na=0:10,b=:5\nw\nhuber\n-",
      "`Flow Rate (l/min)` ~ a \u2212 max^b / pi\na=sqrt(4) b=0.5\na=0: b=-1:1\n/0.1*y\ncauchy\na.svg",
      "y ~ a + b*x\na=0\n\n\n\n-\nb=2\nlabel != 'b' and not x > 4\nw",
      "flow_rate ~ where(x < 3, a, special.erf(x / a)) * [y, w][0]\na=1\n\n\n\n-",
  };
}

void mutate_formula(std::string& input, Mutator& mutator) {
  Strings lines = split(input, "\n");
  lines.resize(9);
  std::string& line = mutator.one_in(2) ? lines[0] : mutator.pick(lines);
  static const Strings names = {"a", "x", "y", "w", "flow_rate", "label", "blank", "a * x", "x - a"};
  switch (mutator.below(8)) {
    case 0: line += " + " + random_call(mutator, names); break;
    case 1: line.insert(mutator.below(line.size() + 1), mutator.pick(names)); break;
    default: mutator.change_text(line);
  }
  input.clear();
  for (const std::string& kept : lines) input += kept + "\n";
}

}  // namespace

constinit const Target formula_target = {
    .name = "formula",
    .accepts = fits,
    .seeds = formula_seeds,
    .words = language_words,
    .mutate = mutate_formula,
    .runs_programs = true,
};

}  // namespace jacana::fuzz
