// Products that run tile by tile, and products that leave their loops.
#include <random>
#include <sstream>

#include "tests/random/program.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v) {
  return matmul(nn::softmax(matmul(q, matrix_transpose(k)) / 3), v);
}

/// With each operation by itself.
Tensor untiled(const Function& f, const Tensor& x) {
  const SavedSettings saved;
  base::set_fusion_enabled(false);
  Tensor y = f(x);
  eval(y);
  return y;
}

bool is_tiled(const Tensor& y) { return explain(y, "tile_products") != explain(y, "structure"); }

/// A function of one vector, from which it takes all its operands, so that a gradient reaches them all.
class RandomAttention {
 public:
  explicit RandomAttention(unsigned seed) : seed_(seed) {}

  Tensor operator()(const Tensor& x) const {
    std::mt19937 engine(seed_);
    const auto pick = [&](std::initializer_list<std::int64_t> choices) {
      return choices.begin()[engine() % choices.size()];
    };
    const auto one_in = [&](unsigned count) { return engine() % count == 0; };
    Shape batch(pick({0, 1, 2, 2}));
    for (std::int64_t& extent : batch) extent = batch.size() == 1 ? pick({2, 5, 17}) : pick({1, 2, 3, 6});
    const std::int64_t rows = pick({24, 37, 64, 96});
    const std::int64_t keys = one_in(2) ? rows : pick({20, 33});
    const std::int64_t depth = pick({2, 5});
    // Some of the batch axes are broadcast, and the first two may be swapped in memory.
    const auto operand = [&](std::int64_t height, std::int64_t width, unsigned rarely_shared) {
      Shape shape = batch;
      for (std::int64_t& extent : shape) extent = one_in(rarely_shared) ? 1 : extent;
      shape.insert(shape.end(), {height, width});
      const bool swaps = one_in(3);
      if (swaps) std::swap(shape[0], shape[1]);
      const Tensor part = index(x, {Slice{0, element_count(shape)}});
      const Tensor mixed = reshape(part, shape) * random_tensor(shape, engine() % 1000) / 2;
      return swaps ? moveaxis(mixed, 0, 1) : mixed;
    };
    const Tensor q = operand(rows, depth, 8);
    const Tensor k = operand(keys, depth, 4);
    const Tensor v = operand(keys, depth, 4);
    const bool is_transposed = one_in(5);
    Tensor scores =
        is_transposed ? matrix_transpose(matmul(k, matrix_transpose(q))) : matmul(q, matrix_transpose(k));
    if (one_in(2)) scores = scores * x[0];
    if (one_in(4)) scores = scores + operand(1, keys, 2);
    if (one_in(6)) scores = scores + operand(rows, keys, 2);
    if (one_in(3)) scores = where(expand_dims(arange(rows), {1}) >= arange(keys), scores, -HUGE_VAL);
    if (one_in(6)) scores = reshape(tanh(reshape(scores, {-1, keys})), scores.shape());
    Tensor weights = one_in(6) ? nn::softmax(tanh(scores), {-2}) : nn::softmax(scores);
    if (one_in(4)) weights = weights * (reshape(arange(weights.size()), weights.shape()) % 3 > 0);
    if (one_in(8)) weights = cumulative_sum(flip(weights, {-1}), {.axis = -1}) / 4;
    Tensor y = matmul(weights, v);
    if (one_in(4)) y = attend(y, y, y) + y;
    if (one_in(3)) y = y / sqrt(mean(y * y) + 1);
    if (one_in(6)) y = y + max(weights) + mean(square(weights));
    return sum(sin(y));
  }

  static constexpr std::int64_t most_elements = 36 * 96 * 96;

 private:
  unsigned seed_;
};

TEST_CASE("random kinds of attention give the same values and derivatives in tiles", "[tiling]") {
  const SavedSettings saved;
  const Tensor x = random_tensor({RandomAttention::most_elements}, 1);
  int tiled = 0;
  int tried = 0;
  for (const unsigned seed : seeds(40)) {
    CAPTURE(seed);
    base::set_tile_bytes(256 << (seed % 6));
    const Function loss = RandomAttention(seed);
    const Function slope = grad(loss);
    const Function curvature = grad([&](const Tensor& u) { return sum(square(slope(u))); });
    const Function f = seed % 5 == 0 ? loss : seed % 11 == 0 ? curvature : slope;
    tiled += is_tiled(f(x)) ? 1 : 0;
    ++tried;
    const Tensor wanted = untiled(f, x);
    const Tensor scale = max(abs(wanted)) + 1;
    CHECK(difference(jit(f)(x) / scale, wanted / scale, 1e-11) == "");
  }
  CHECK(3 * tiled >= tried);
}

TEST_CASE("attention and its gradient hold few scores, and any threads give the same bits", "[tiling]") {
  const SavedSettings saved;
  base::set_tile_bytes(8 << 10);
  const Shape batch = GENERATE(Shape{}, Shape{3}, Shape{2, 8});
  const std::int64_t tokens = GENERATE(1021, 1024) / (1 << batch.size());
  CAPTURE(batch, tokens);
  Shape shape = batch;
  shape.insert(shape.begin(), 3);
  shape.insert(shape.end(), {tokens, 4});
  const Tensor x = random_tensor(shape, 1);
  // The norm makes the backward pass wait for the whole of the forward one.
  const Function f = grad([&](const Tensor& u) {
    const Tensor future = expand_dims(arange(tokens), {1}) < arange(tokens);
    const Tensor scores = where(future, -HUGE_VAL, matmul(u[0], matrix_transpose(u[1])));
    return linalg::vector_norm(matmul(nn::softmax(scores), u[2]));
  });
  config::set_threads(2);
  const std::int64_t scores_bytes = element_count(batch) * tokens * tokens * 8;
  CHECK(measured([&] { return jit(f)(x); }).peak_bytes < scores_bytes / 2);
  const Tensor shared = jit(f)(x);
  CHECK(difference(shared, untiled(f, x), 1e-12) == "");
  config::set_threads(1);
  CHECK(difference(jit(f)(x), shared) == "");
}

TEST_CASE("a transformer keeps no layer's scores for its backward pass", "[tiling]") {
  const SavedSettings saved;
  base::set_tile_bytes(8 << 10);
  config::set_threads(2);
  constexpr std::int64_t tokens = 384;
  const Tensor text = random_tensor({2, tokens, 8}, 1);
  const Function f = grad([&](const Tensor& w) {
    Tensor h = text;
    for (int layer = 0; layer < 2; ++layer) {
      const Tensor heads = moveaxis(reshape(matmul(nn::layer_norm(h), w[layer]), {2, tokens, 3, 2, 4}), 1, 3);
      const Tensor parts = moveaxis(heads, 1, 0);
      h = h + tanh(reshape(moveaxis(attend(parts[0], parts[1], parts[2]), 1, 2), h.shape()));
    }
    return mean(square(h));
  });
  const Tensor weights = random_tensor({2, 8, 24}, 2) / 4;
  CHECK(measured([&] { return jit(f)(weights); }).peak_bytes < 4 * tokens * tokens * 8 / 2);
  CHECK(difference(jit(f)(weights), untiled(f, weights), 1e-12) == "");
}

TEST_CASE("scores that are normalised along both axes are not cut into tiles and read back", "[tiling]") {
  const SavedSettings saved;
  base::set_tile_bytes(8 << 10);
  const Function f = grad([](const Tensor& u) {
    const Tensor scores = matmul(u[0], transpose(u[1]));
    return nn::cross_entropy(scores, arange(160)) + nn::cross_entropy(transpose(scores), arange(160));
  });
  CHECK(!is_tiled(f(random_tensor({2, 160, 4}, 1))));
}

TEST_CASE("attention over a few tokens loops over its heads", "[tiling]") {
  const Tensor x = random_tensor({3, 32, 8, 16, 24}, 1, float32);
  const Function f = grad([](const Tensor& u) { return sum(square(attend(u[0], u[1], u[2]))); });
  std::istringstream lines(explain(f(x), "lower"));
  int kernels = 0;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("kernel")) continue;
    ++kernels;
    CHECK(std::stoi(line.substr(line.find(':') + 1)) < 4000);
  }
  CHECK(kernels > 0);
  const Tensor wanted = astype(untiled(f, astype(x, float64)), float32);
  CHECK(difference(f(x) / 16, wanted / 16, 1e-5) == "");
}

TEST_CASE("a product with a large operand hands its rows on before it has them all", "[tiling]") {
  const SavedSettings saved;
  base::set_tile_bytes(64 << 10);
  config::set_threads(2);
  const Tensor x = random_tensor(GENERATE(Shape{2001, 160}, Shape{8, 512, 160}), 1, float32);
  const Tensor w = random_tensor({160, 256}, 2, float32) / 16;
  eval(w);
  const bool normalises = GENERATE(false, true) && x.ndim() == 2;
  const Function f = [&](const Tensor& u) {
    const Tensor y = tanh(matmul(u, w) + w[0]);
    return astype(normalises ? nn::layer_norm(y) : y, float16);
  };
  CHECK(measured([&] { return jit(f)(x); }).peak_bytes < x.size() / 160 * 256 * 4);
  CHECK(difference(jit(f)(x), untiled(f, x), 2e-3) == "");
}

TEST_CASE("a recurrence multiplies only its state by a matrix at each step", "[tiling]") {
  const std::int64_t rows = GENERATE(1, 3, 6);
  const bool reverse = GENERATE(false, true);
  constexpr std::int64_t steps = 7;
  const Tensor w = random_tensor({3, 80, 80}, 1) / 16;
  const Tensor xs = random_tensor({steps, rows, 80}, 2);
  eval(w);
  const auto step = [&](const Tensors& carry, const Tensors& x) {
    const Tensor h = tanh(matmul(sin(x[0]), w[0]) + matmul(carry[0], transpose(w[1])));
    return ScanResult{{h}, {transpose(matmul(w[2], transpose(h))) + 1}};
  };
  const Function rolled = [&](const Tensor& u) {
    return scan(step, {u[0]}, {u}, {.reverse = reverse}).ys[0];
  };
  const Function unrolled = [&](const Tensor& u) {
    Tensors carry = {u[0]};
    Tensors ys(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t at = reverse ? steps - 1 - i : i;
      const ScanResult next = step(carry, {u[at]});
      carry = next.carry;
      ys[at] = next.ys[0];
    }
    return stack(ys);
  };
  const std::string graph = explain(rolled(xs), "trim_loops");
  const std::size_t loop = graph.find("loop of");
  CHECK(graph.find("contract") < loop);
  CHECK(graph.find("float64(7, 80, " + std::to_string(rows) + ") = contract", loop) != std::string::npos);
  CHECK(difference(rolled(xs), unrolled(xs), 1e-13) == "");
  const auto slope = [&](const Function& f) {
    return grad([&](const Tensor& u) { return sum(cos(f(u))); })(xs);
  };
  CHECK(difference(slope(rolled), slope(unrolled), 1e-12) == "");
}

TEST_CASE("a long recurrence lays its matrix out once, as its product likes it", "[tiling]") {
  const std::int64_t rows = GENERATE(1, 6);
  const Tensor w = random_tensor({384, 384}, 1) / 32;
  eval(w);
  const auto next = [&](const Tensor& h) { return cos(matmul(h, rows == 1 ? w : transpose(w))); };
  const auto step = [&](const Tensors& h, const Tensors& /*x*/) { return ScanResult{{next(h[0])}, {}}; };
  Tensor h = random_tensor({rows, 384}, 2);
  const Tensor last = scan(step, {h}, {}, {.length = 64}).carry[0];
  CHECK(explain(last, "trim_loops").find("copy") != std::string::npos);
  for (int i = 0; i < 64; ++i) h = next(h);
  CHECK(difference(last, h, 1e-12) == "");
}

TEST_CASE("a recurrence reads a matrix whose rows would crowd the cache from a padded copy", "[tiling]") {
  const bool is_turned = GENERATE(false, true);
  const Tensor w = random_tensor({128, 128}, 1) / 16;
  eval(w);
  const auto next = [&](const Tensor& h) { return cos(matmul(h, is_turned ? transpose(w) : w)); };
  const auto step = [&](const Tensors& h, const Tensors& /*x*/) { return ScanResult{{next(h[0])}, {}}; };
  Tensor h = random_tensor({20, 128}, 2);
  const Tensor last = scan(step, {h}, {}, {.length = 16}).carry[0];
  CHECK(explain(last, "lower").find(std::to_string(128 * 136 * 8) + " bytes") != std::string::npos);
  for (int i = 0; i < 16; ++i) h = next(h);
  CHECK(difference(last, h, 1e-12) == "");
}

}  // namespace
}  // namespace jacana::testing
