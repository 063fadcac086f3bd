// Trains one network on several tasks in mixed precision, under UPGrad and under the mean, and plots the
// losses.
//
//     multitask                        on generated data
//     multitask data.csv target ...    predicts the named columns from the other numeric ones
//
// It writes multitask.svg into the current folder.
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <jacana/jacana.hpp>

namespace {

using namespace jacana;

constexpr int steps = 400;
constexpr int batch = 128;
constexpr int hidden = 32;

struct Data {
  Tensor x;
  Tensor y;
  std::vector<std::string> names;
};

struct Run {
  std::string label;
  std::string colour;
  Tensor losses;  ///< For each task, at each step.
};

/// Three tasks, the first of them much larger than the others.
Data generated_data() {
  const Tensor x = random::normal(random::key(0), {2000, 8});
  const Tensors c = unstack(x, {1});
  return {
      x, stack({8 * sin(2 * c[0]) * c[1], c[2] * c[3], abs(c[4]) - c[5]}, {1}), {"loud", "product", "kink"}};
}

/// Whole rows only, with every column brought to mean 0 and variance 1.
Data csv_data(const std::string& path, const std::vector<std::string>& targets) {
  const CsvTable file(path);
  Tensors columns;
  for (const std::string& name : file.numeric_names()) {
    if (std::ranges::count(targets, name) == 0) columns.push_back(file.column(name));
  }
  const std::int64_t inputs = std::ssize(columns);
  if (inputs == 0 || targets.empty())
    throw ValueError(path + ": name at least one target column, and leave at least one as an input.");
  for (const std::string& name : targets) columns.push_back(file.column(name));
  Tensor table = stack(columns, {1});
  table = index(table, {all(isfinite(table), {1})});
  if (table.size() == 0) throw ValueError(path + ": every row has an empty cell. Fill or remove a column.");
  table = nn::layer_norm(table, {.eps = 1e-30, .axis = 0});
  return {index(table, {Slice{}, Slice{.stop = inputs}}), index(table, {Slice{}, Slice{.start = inputs}}),
          targets};
}

void show_progress(const std::string& label, int done) {
  if (isatty(STDOUT_FILENO) == 0 && done < steps) return;
  std::cout << '\r' << std::left << std::setw(8) << label << '[' << std::setw(30)
            << std::string(30 * done / steps, '#') << "] " << done << '/' << steps
            << (done == steps ? "\n" : "") << std::flush;
}

/// Weights and biases in turn.
std::vector<Variable> new_network(const Shape& widths) {
  const VariableOptions mixed{.dtype = float32, .autocast = true};
  const Tensor keys = random::split(random::key(1), std::ssize(widths) - 1);
  std::vector<Variable> params;
  for (int layer = 0; layer + 1 < std::ssize(widths); ++layer) {
    params.emplace_back(
        random::normal(keys[layer], {widths[layer], widths[layer + 1]}) / std::sqrt(widths[layer]), mixed);
    params.emplace_back(zeros({widths[layer + 1]}), mixed);
  }
  return params;
}

Tensor losses_on(const std::vector<Variable>& params, const Data& data, const Subscript& rows) {
  Tensor h = astype(index(data.x, {rows}), params[0].dtype());
  for (std::size_t i = 0; i < params.size(); i += 2)
    h = matmul(i == 0 ? h : tanh(h), params[i]) + params[i + 1];
  return mean(square(h - astype(index(data.y, {rows}), float32)), {0});
}

Tensor train(const std::string& label, const jd::Aggregator& aggregator, const Data& data) {
  const std::vector<Variable> params = new_network({data.x.shape()[1], hidden, hidden, data.y.shape()[1]});
  const optim::Adam optimizer(params, 0.02);
  const optim::LossScale scale;
  const Function step = jit([&](const Tensor& key) {
    optimizer.zero_grad();
    {
      const Autocast half(float16);
      Tape tape;
      const Tensor rows = random::integers(key, {batch}, 0, data.x.shape()[0]);
      jd::backward(tape, {scale.scale(losses_on(params, data, rows))});
    }
    scale.unscale(params);  // Before aggregating, which is not linear.
    jd::jac_to_grad(params, aggregator);
    scale.step(optimizer);
    optimizer.set_lr(optimizer.lr() * 0.995);
    return losses_on(params, data, Slice{.stop = 2000});
  });
  Tensors history;
  for (const Tensor& key : unstack(random::split(random::key(2), steps))) {
    history.push_back(step(key));
    show_progress(label, static_cast<int>(history.size()));
  }
  return stack(history, {1});
}

std::string escaped(const std::string& words) {
  std::string text;
  for (const char letter : words) {
    if (letter == '&' || letter == '<' || letter == '>') {
      text += "&#" + std::to_string(letter) + ";";
    } else {
      // XML has no way to write a control character.
      text += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return text;
}

/// One task's losses, on a logarithmic scale.
void draw_panel(std::ostream& svg, int task, const std::string& name, const std::vector<Run>& runs) {
  Tensors curves;
  for (const Run& run : runs) curves.push_back(run.losses[task]);
  const Tensor logs = log(maximum(stack(curves), 1e-30));
  const double low = min(logs).item();
  const double high = max(logs).item() + 1e-6;
  svg << R"(<g transform="translate(0,)" << 170 * task << ")\">" << std::setprecision(3)
      << R"(<rect x="60" y="30" width="400" height="120" fill="none" stroke="#999"/>)"
      << R"(<text x="60" y="22" font-weight="bold">)" << escaped(name) << "</text>"
      << R"(<text x="55" y="40" text-anchor="end">)" << std::exp(high) << "</text>"
      << R"(<text x="55" y="150" text-anchor="end">)" << std::exp(low) << "</text>"
      << R"(<text x="460" y="165" text-anchor="end">step )" << steps << "</text>" << std::setprecision(4);
  for (int row = 0; row < std::ssize(runs); ++row) {
    const std::vector<double> heights = (150 - (120 * (logs[row] - low) / (high - low))).to_vector<double>();
    svg << R"(<polyline fill="none" stroke=")" << runs[row].colour << R"(" points=")";
    for (int i = 0; i < steps; ++i) svg << 60 + (400.0 * i / (steps - 1)) << ',' << heights[i] << ' ';
    svg << R"("/><text x="470" y=")" << 45 + (18 * row) << R"(" fill=")" << runs[row].colour << "\">"
        << runs[row].label << "</text>";
  }
  svg << "</g>\n";
}

void report(const std::vector<std::string>& names, const std::vector<Run>& runs) {
  std::ofstream svg("multitask.svg");
  svg << R"(<svg xmlns="http://www.w3.org/2000/svg" width="540" height=")" << 170 * names.size()
      << R"(" font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>)"
      << '\n';
  for (int task = 0; task < std::ssize(names); ++task) {
    draw_panel(svg, task, names[task], runs);
    std::cout << names[task] << std::setprecision(3);
    for (const Run& run : runs)
      std::cout << (&run == runs.data() ? ": " : ", ") << run.label << ' ' << run.losses[task][-1].item();
    std::cout << '\n';
  }
  if (!(svg << "</svg>\n" << std::flush)) throw ValueError("cannot write multitask.svg in this folder.");
  std::cout << "Wrote multitask.svg\n";
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const Data data =
        count > 1 ? csv_data(arguments[1], {arguments + 2, arguments + count}) : generated_data();
    report(data.names, {{"UPGrad", "#0072b2", train("UPGrad", jd::UPGrad(), data)},
                        {"Mean", "#d55e00", train("Mean", jd::Mean(), data)}});
  } catch (const std::exception& error) {
    std::cerr << "multitask: " << error.what() << '\n';
    return 1;
  }
}
