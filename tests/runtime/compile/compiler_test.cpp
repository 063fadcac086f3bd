// What the compiler promises about kernels and bytes.
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

TEST_CASE("a Jacobian with a long axis and a short one is one kernel and no intermediate", "[compiler]") {
  const Tensor b = asarray({1.0, 2.0, 3.0});
  const Tensor t = random_tensor({5000}, 1);
  const Function f = jit(
      jacobian([](const Tensor& p, const Tensor& u) { return (p[0] * exp(-p[1] * u)) + (p[2] * sin(u)); }));
  const Stats used = measured([&] { return f(b, t); });
  CHECK(used.kernel_launches == 1);
  CHECK(used.peak_bytes == 5000 * 3 * 8);
  CHECK(difference(f(b, t), stack({exp(-2 * t), -t * exp(-2 * t), sin(t)}, {1}), 1e-15) == "");
}

TEST_CASE("small matrices under vmap stay in registers", "[compiler]") {
  const Tensor matrices = random_tensor({1000, 3, 3}, 1);
  const Tensor vectors = random_tensor({1000, 3}, 2);
  const auto member = [](const Tensor& v, const Tensor& m) { return tanh(matmul(m, matmul(m, v))); };
  CHECK(measured([&] { return vmap(jacobian(member))(vectors, matrices); }).kernel_launches == 1);
}

TEST_CASE("a few dozen columns are still unrolled", "[compiler]") {
  const Tensor t = random_tensor({3000}, 1);
  const Tensor b = random_tensor({30}, 2);
  const auto model = [&](const Tensor& p) {
    return sum(sin(expand_dims(t, {1}) * reshape(p, {2, 1, 15})), {.axis = {0, 2}});
  };
  CHECK(measured([&] { return jacobian(model)(b); }).peak_bytes == 3000 * 30 * 8);
  CHECK(difference(jacobian(model)(b), expand_dims(t, {1}) * cos(expand_dims(t, {1}) * b), 1e-15) == "");
}

TEST_CASE("no element of a concatenation chooses among hundreds of pieces", "[compiler]") {
  const Tensor x = random_tensor({32}, 1);
  eval(x);
  const Tensors pieces(500, x);
  // Stored once, the pieces take linear time.
  CHECK(measured([&] { return sum(concat(pieces)); }).peak_bytes >= 500 * 32 * 8);
  CHECK(difference(sum(concat(pieces)), 500 * sum(x), 1e-12) == "");
}

TEST_CASE("work that keeps to its rows runs in tiles, and stores no whole intermediate", "[compiler]") {
  const SavedSettings saved;
  config::set_threads(2);
  base::set_tile_bytes(64 << 10);
  const Tensor x = random_tensor({1003, 129}, 1);
  const Function f = grad([](const Tensor& u) { return sum(nn::softmax(nn::layer_norm(u)) * u); });
  CHECK(measured([&] { return jit(f)(x); }).peak_bytes < x.size() * 8 * 3 / 2);
  const Tensor tiled = jit(f)(x);
  base::set_tile_bytes(64 << 20);
  CHECK(measured([&] { return jit(f)(x); }).peak_bytes > x.size() * 8 * 2);
  CHECK(difference(tiled, jit(f)(x)) == "");
}

TEST_CASE("a batch of small images is not unrolled", "[compiler]") {
  const Tensor x = random_tensor({17, 18, 16, 16}, 1);
  const Tensor bias = random_tensor({18, 1, 1}, 2);
  CHECK(explain(tanh(x + bias)).size() < 10000);
  const Tensor rows = reshape(x, {17, 18, 256});
  CHECK(difference(tanh(x + bias), reshape(tanh(rows + reshape(bias, {18, 1})), x.shape())) == "");
}

TEST_CASE("a transpose that takes whole cache lines puts each element in its place", "[compiler]") {
  const DType dtype = GENERATE(float32, float64);
  constexpr std::int64_t rows = 301;
  constexpr std::int64_t columns = 256;
  const Tensor x = astype(reshape(arange(rows * columns), {rows, columns}), dtype);
  eval(x);
  const Tensor wanted = astype(expand_dims(arange(columns), {1}) + (arange(rows) * columns), dtype);
  const Tensor turned = transpose(x) + 1;
  eval(turned);
  CHECK(difference(turned, wanted + 1) == "");
  const Tensor joined = concat({wanted, transpose(x)});
  eval(joined);
  CHECK(difference(joined, concat({wanted, wanted})) == "");
}

TEST_CASE("the gradient through many slices is joined, not summed", "[compiler]") {
  const auto f = [](const Tensor& x) { return sum(sin(stack(unstack(x)))) + sum(index(x, {Slice{1, 9}})); };
  const Tensor x = random_tensor({300, 20}, 1);
  const Tensor gradient = grad(f)(x);
  const std::string graph = explain(gradient, "graph");
  int pads = 0;
  for (auto at = graph.find("pad"); at != std::string::npos; at = graph.find("pad", at + 1)) ++pads;
  CHECK(pads <= 2);
  const Tensor rows = expand_dims(arange(300), {1});
  CHECK(difference(gradient, cos(x) + ((rows >= 1) & (rows < 9)), 1e-15) == "");
}

TEST_CASE("per-sample gradients cost one backward pass and their own memory", "[compiler]") {
  const auto samples = GENERATE(5, 40);
  const Tensor x = random_tensor({samples, 30}, 1);
  const Tensor first = random_tensor({30, 20}, 2) / 4;
  const Tensor second = random_tensor({20, 3000}, 3) / 4;
  eval(first, second);
  const auto losses = [&](const Tensor& w) {
    return mean(square(tanh(matmul(tanh(matmul(x, w)), second))), {1});
  };
  const Function batched = jit(jacobian(losses));
  const std::int64_t one_pass = std::int64_t{8} * samples * 3000;
  CHECK(measured([&] { return batched(first); }).peak_bytes < 3 * one_pass);
  CHECK(difference(batched(first), jacobian(losses, {.vectorize = Vectorize::off})(first), 1e-13) == "");
}

TEST_CASE("many short rows reduce alike on both sides of the length that is unrolled", "[compiler]") {
  const auto length = GENERATE(17, 32, 48, 49);
  const auto dtype = GENERATE(float32, float64, int32, complex64);
  const Tensor first = arange(1100) * length;
  const Tensor x = astype(reshape(arange(1100 * length), {1100, length}), dtype);
  eval(x);
  CHECK(difference(sum(x, {.axis = 1, .dtype = dtype}),
                   astype((first * length) + (length * (length - 1) / 2), dtype)) == "");
  CHECK(doubles(argmax(real(x), {1})) == Doubles(1100, length - 1));
  CHECK(doubles(max(real(x) - min(real(x), {1, true}), {1})) == Doubles(1100, length - 1));
}

TEST_CASE("a new scalar or a new length compiles nothing", "[compiler]") {
  const auto run = [](int length, double rate) {
    const Tensor x = random_tensor({length}, 1);
    return measured([&] { return mean(tanh(x * rate)); }).kernels_compiled;
  };
  run(1000, 0.3);
  CHECK(run(1001, 0.7) == 0);
}

TEST_CASE("a small scan is one kernel however long it is", "[compiler]") {
  const Tensor xs = random_tensor({20000}, 1);
  const Tensor start = random_tensor({2}, 2);
  const auto step = [](const Tensors& c, const Tensors& x) {
    return ScanResult{{sin(flip(c[0])) + x[0]}, {}};
  };
  CHECK(measured([&] { return scan(step, {start}, {xs}).carry[0]; }).kernel_launches == 1);
}

TEST_CASE("vectors that share a matrix are multiplied together", "[compiler]") {
  const Tensor weights = random_tensor({40, 50}, 1);
  const Tensor rows = random_tensor({30, 40}, 2);
  const Tensor product = vmap([&](const Tensor& row) { return matmul(row, weights); })(rows);
  CHECK(explain(product).find("matrix product") != std::string::npos);
  CHECK(difference(product, sum(expand_dims(rows, {2}) * weights, {.axis = 1}), 1e-13) == "");
}

TEST_CASE("the loop holds one row, and chunks fit the memory limit", "[compiler]") {
  const SavedSettings saved;
  // No tiles, which would hold few rows however many run at once.
  base::set_tile_bytes(64 << 20);
  constexpr std::int64_t row_bytes = 8 * 4000;
  const Tensor wide = random_tensor({4, 4000}, 1);
  const Tensor narrow = random_tensor({4000, 200}, 2);
  const Tensor p = random_tensor({4}, 3);
  const auto peak = [&](Vectorize vectorize) {
    const auto f = [&](const Tensor& u) { return matmul(tanh(matmul(u, wide)), narrow); };
    return measured([&] { return jacobian(f, {.mode = Mode::reverse, .vectorize = vectorize})(p); })
        .peak_bytes;
  };
  CHECK(peak(Vectorize::on) >= 200 * row_bytes);
  CHECK(peak(Vectorize::off) < 5 * row_bytes);
  config::set_memory_limit(40 * row_bytes);
  CHECK(peak(Vectorize::automatic) < 45 * row_bytes);
}

TEST_CASE("a checkpoint keeps no intermediate for the backward pass", "[compiler]") {
  const Tensor weights = random_tensor({64, 64}, 1) / 8;
  const Tensor x = random_tensor({100, 64}, 2);
  eval(weights);
  const Function block = [&](Tensor h) {
    for (int layer = 0; layer < 6; ++layer) h = tanh(matmul(h, weights));
    return h;
  };
  const auto gradient = [&](const Function& stage) {
    return jit(
        grad([stage](const Tensor& u) { return sum(Tensor(stage(stage(stage(stage(stage(stage(u)))))))); }));
  };
  const auto peak = [&](const Function& stage) {
    return measured([&] { return gradient(stage)(x); }).peak_bytes;
  };
  CHECK(2 * peak(checkpoint(block)) < peak(block));
  CHECK(difference(gradient(checkpoint(block))(x), gradient(block)(x), 1e-13) == "");
}

TEST_CASE("a sum has the same bits for any number of threads", "[compiler]") {
  const SavedSettings saved;
  const Tensor x = random_tensor({700, 900}, 1, float32);
  const auto sums = [&](int threads) {
    config::set_threads(threads);
    return doubles(concat({sum(x), sum(x, {.axis = 0}), sum(x, {.axis = 1})}, {std::nullopt}));
  };
  CHECK(sums(1) == sums(4));
}

TEST_CASE("a long float32 sum keeps its digits", "[compiler]") {
  const Tensor tenth = full({3'000'000}, 0.1, {.dtype = float32});
  CHECK(std::abs(sum(tenth).item() / (3e6 * double{0.1F}) - 1) < 1e-5);
  CHECK(std::abs(cumulative_sum(tenth)[-1].item() / (3e6 * double{0.1F}) - 1) < 1e-6);
}

TEST_CASE("a bad index spoils only what depends on it", "[compiler][errors]") {
  const Tensor x = asarray({1.0, 2.0});
  const Tensor good = x + 1;
  const Tensor bad = take(good, asarray({0, 2})) * 0;
  CHECK_THROWS_AS(eval(good, bad), IndexError);
  CHECK(doubles(good) == Doubles{2, 3});
  CHECK_THROWS_AS(eval(bad[0]), IndexError);
}

TEST_CASE("explain shows the work without doing it", "[compiler]") {
  const Tensor y = sum(exp(random_tensor({100}, 1)));
  reset_stats();
  CHECK(explain(y, "graph").find("exp") != std::string::npos);
  CHECK(explain(y, "kernels").find("kernel 1") != std::string::npos);
  CHECK(explain(y, "dot").starts_with("digraph"));
  CHECK(stats().kernel_launches == 0);
  CHECK_THROWS_AS(explain(y, "all"), ValueError);
}

}  // namespace
}  // namespace jacana::testing
