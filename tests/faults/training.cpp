#include "tests/faults/training.hpp"

#include <unistd.h>

#include <cmath>
#include <fstream>

#include "jacana/jacana.hpp"

namespace jacana::testing {
namespace {

namespace fs = std::filesystem;

// Enough for the tiles of a matrix product.
constexpr std::int64_t batch = 32;
constexpr std::int64_t width = 20;

Tensor waves(const Shape& shape) {
  std::vector<float> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * i)) / 2;
  return reshape(asarray(values), shape);
}

std::string bytes_of(const Tensor& x) {
  return {static_cast<const char*>(x.data()), static_cast<std::size_t>(x.size() * itemsize(x.dtype()))};
}

std::string bytes_of(const fs::path& file) {
  std::string bytes(fs::file_size(file), ' ');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

Training::Calls as_one_jit(const Training::Calls& calls) {
  const Function whole = jit([calls](const Tensors& /*none*/) {
    for (const auto& call : calls) call();
    return Tensors{};
  });
  return {[whole] { whole(Tensors{}); }};
}

}  // namespace

Training::Training(Method method, bool under_jit)
    : inputs_(waves({batch, width})),
      weight_(waves({width, width}), {.autocast = true}),
      bias_(waves({width}), {.autocast = true}),
      key_(random::key(1)),
      optimizer_({weight_, bias_}, 0.01),
      scale_({.initial = 8, .growth_interval = 2}),
      aggregator_({.seed = 2}),
      step_(under_jit ? as_one_jit(calls_for(method)) : calls_for(method)) {
  eval(inputs_);
  restore_ = [this, weight = weight_.value(), bias = bias_.value(), key = key_.value(),
              optimizer = optimizer_.state_dict(), scale = scale_.state_dict(),
              aggregator = aggregator_.state_dict()] {
    weight_.assign(weight);
    bias_.assign(bias);
    key_.assign(key);
    optimizer_.load_state_dict(optimizer);
    scale_.load_state_dict(scale);
    aggregator_.load_state_dict(aggregator);
  };
  if (method == Method::checkpoint) {
    folder_ = fs::temp_directory_path() / ("jacana-faults-" + std::to_string(getpid()));
    fs::create_directory(folder_);
  }
  reset();
}

Training::~Training() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

Training::Calls Training::calls_for(Method method) {
  const auto clear = [this] { optimizer_.zero_grad(); };
  const auto next_key = [this] { key_.assign(key_.value() + 1); };
  const auto differentiate = [this] { gradients_ = tape_->gradient(loss_, Sources{weight_, bias_}); };
  const auto set_weight = [this] { weight_.set_grad(gradients_[0]); };
  const auto set_bias = [this] { bias_.set_grad(gradients_[1]); };
  const auto descend = [this] { optimizer_.step(); };
  switch (method) {
    case Method::gradient: {
      const auto forward = [this] { record({}, [](const Tensor& errors) { return mean(errors); }); };
      return {clear, next_key, forward, differentiate, set_weight, set_bias, descend};
    }
    case Method::mixed_precision: {
      const auto forward = [this] {
        record(float16, [&](const Tensor& errors) { return scale_.scale(mean(errors)); });
      };
      const auto unscale = [this] { scale_.unscale(optimizer_.params()); };
      const auto descend_if_finite = [this] { scale_.step(optimizer_); };
      return {clear, next_key, forward, differentiate, set_weight, set_bias, unscale, descend_if_finite};
    }
    case Method::jacobian_descent: {
      const auto forward = [this] {
        record({}, [](const Tensor& errors) { return mean(reshape(errors, {2, -1}), {.axis = 1}); });
      };
      const auto backward = [this] { jd::backward(*tape_, {loss_}); };
      const auto aggregate = [this] { jd::jac_to_grad(optimizer_.params(), aggregator_); };
      return {clear, next_key, forward, backward, aggregate, descend};
    }
    case Method::checkpoint:
      return {next_key, [this] { save_checkpoint(folder_ / "run.safetensors", parts()); }};
  }
  return {};
}

void Training::record(std::optional<DType> precision,
                      const std::function<Tensor(const Tensor&)>& loss_of_errors) {
  const Autocast scope(precision);
  auto tape = std::make_unique<Tape>();
  const Tensor kept = random::uniform(key_, {width}) > 0.25;
  loss_ =
      loss_of_errors(square(where(kept, matmul(astype(inputs_, weight_.dtype()), weight_) + bias_, 0) - 1));
  tape->stop();
  tape_ = std::move(tape);
}

Checkpoint Training::parts() const {
  return {{"model", optimizer_.params()},
          {"key", key_},
          {"optimizer", optimizer_},
          {"scale", scale_},
          {"aggregator", aggregator_}};
}

Training::State Training::state() const {
  State state;
  for (const auto& [name, variable] :
       {std::pair<std::string, Variable>{"weight", weight_}, {"bias", bias_}, {"key", key_}}) {
    state[name] = bytes_of(variable.true_value());
    if (const auto grad = variable.grad()) state[name + ".grad"] = bytes_of(*grad);
    if (const auto jac = variable.jac()) state[name + ".jac"] = bytes_of(*jac);
  }
  for (const auto& [name, x] : optimizer_.state_dict()) state["optimizer." + name] = bytes_of(x);
  for (const auto& [name, x] : scale_.state_dict()) state["scale." + name] = bytes_of(x);
  for (const auto& [name, x] : aggregator_.state_dict()) state["aggregator." + name] = bytes_of(x);
  if (folder_.empty()) return state;
  for (const auto& file : fs::directory_iterator(folder_))
    state[file.path().filename()] = bytes_of(file.path());
  return state;
}

void Training::reset() {
  tape_.reset();
  loss_ = {};
  gradients_.clear();
  optimizer_.zero_grad();
  restore_();
  if (!folder_.empty()) save_checkpoint(folder_ / "run.safetensors", parts());
}

}  // namespace jacana::testing
