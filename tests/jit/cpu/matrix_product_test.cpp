#include "jit/cpu/product/matrix_product.hpp"

#include <array>
#include <cfenv>
#include <cmath>
#include <optional>
#include <random>

#include "jit/base/settings.hpp"
#include "tests/jit/cpu/support.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

using cpu::MatrixProduct;
using std::int64_t;

/// The extents of the two batch axes, the rows and the columns.
using Extents = std::array<int64_t, 4>;

struct Size {
  int64_t rows, columns, depth;
  int64_t outer_batch = 1;
  int64_t inner_batch = 1;
};

enum class Order : std::uint8_t { by_rows, by_columns, shared, scattered };

std::vector<ir::Isa> all_isas() {
  std::vector<ir::Isa> isas = generated_isas();
  isas.push_back(ir::Isa::portable);
  return isas;
}

Extents choose_strides(const Extents& extents, Order order, std::mt19937& random) {
  std::array axes = {3, 2, 1, 0};
  if (order == Order::by_columns) std::swap(axes[0], axes[1]);
  if (order == Order::scattered) std::swap(axes[random() % 2], axes[random() % 4]);
  Extents strides{};
  int64_t span = 1;
  for (const int axis : axes) {
    if (order == Order::shared && axis < 2) continue;
    strides[axis] = span * (order == Order::scattered ? std::array{1, 1, 1, 2, -1, 0}[random() % 6] : 1);
    span += std::abs(strides[axis]) * (extents[axis] - 1);
  }
  return strides;
}

/// An operand that fills its guarded memory from end to end.
template <class T>
struct Operand {
  Operand(const Extents& extents, Order order, bool whole_numbers, std::mt19937& random)
      : strides(choose_strides(extents, order, random)) {
    int64_t count = 1;
    int64_t origin = 0;
    for (int axis = 0; axis < 4; ++axis) {
      count += std::abs(strides[axis]) * (extents[axis] - 1);
      origin += std::max<int64_t>(0, -strides[axis]) * (extents[axis] - 1);
    }
    T* start = reinterpret_cast<T*>(memory.emplace(count * sizeof(T), random() % 4 != 0).data());
    for (int64_t i = 0; i < count; ++i)
      start[i] = (static_cast<T>(random() % 15) - 7) / (whole_numbers ? 1 : 3);
    data = start + origin;
  }

  MatrixProduct::Operand description() const { return {{strides[0], strides[1]}, strides[2], strides[3]}; }

  Extents strides;
  std::optional<GuardedBuffer> memory;
  const T* data;
};

template <class T>
struct Problem {
  Problem(const Size& extents, Order a_order, Order b_order, bool whole_numbers, std::mt19937& random)
      : size(extents),
        a({size.outer_batch, size.inner_batch, size.rows, size.depth}, a_order, whole_numbers, random),
        b({size.outer_batch, size.inner_batch, size.depth, size.columns}, b_order, whole_numbers, random) {}

  std::vector<T> product(ir::Isa isa) const {
    const int64_t count = size.outer_batch * size.inner_batch * size.rows * size.columns;
    const GuardedBuffer memory(count * sizeof(T), true);
    T* c = reinterpret_cast<T*>(memory.data());
    std::fill_n(c, count, NAN);
    const MatrixProduct description{sizeof(T) == 8 ? float64 : float32,
                                    {size.outer_batch, size.inner_batch},
                                    size.rows,
                                    size.columns,
                                    size.depth,
                                    a.description(),
                                    b.description()};
    cpu::multiply(description, isa, a.data, b.data, c);
    return {c, c + count};
  }

  /// Exact for whole numbers, whatever the order of the terms.
  std::vector<T> by_definition() const {
    std::vector<T> c;
    const int64_t a_step = a.strides[3];
    const int64_t b_step = b.strides[2];
    for (int64_t batch = 0; batch < size.outer_batch * size.inner_batch; ++batch) {
      const int64_t outer = batch / size.inner_batch;
      const int64_t inner = batch % size.inner_batch;
      for (int64_t i = 0; i < size.rows * size.columns; ++i) {
        const T* row =
            a.data + (outer * a.strides[0]) + (inner * a.strides[1]) + (i / size.columns * a.strides[2]);
        const T* column =
            b.data + (outer * b.strides[0]) + (inner * b.strides[1]) + (i % size.columns * b.strides[3]);
        T sum = 0;
        for (int64_t k = 0; k < size.depth; ++k) sum += row[k * a_step] * column[k * b_step];
        c.push_back(sum);
      }
    }
    return c;
  }

  Size size;
  Operand<T> a;
  Operand<T> b;
};

template <class T>
void check_product(const Size& size, Order a_order, Order b_order, std::mt19937& random) {
  const Problem<T> problem(size, a_order, b_order, true, random);
  const std::vector<T> expected = problem.by_definition();
  for (const ir::Isa isa : all_isas()) {
    CAPTURE(size.rows, size.columns, size.depth, size.outer_batch, size.inner_batch, a_order, b_order, isa);
    REQUIRE((problem.product(isa) == expected));
  }
}

/// Between them they cut the rows, the columns and the depth, pack either operand, and take dot products.
constexpr std::array<Size, 11> large_sizes = {{{53, 70, 400},
                                               {201, 67, 130},
                                               {27, 330, 390},
                                               {3, 700, 500},
                                               {701, 2, 500},
                                               {1, 1, 70'001},
                                               {900, 1, 400},
                                               {7, 9, 9000},
                                               {2, 5, 4200, 2, 3},
                                               {9, 20, 30, 11, 13},
                                               {300, 270, 3}}};

TEMPLATE_TEST_CASE("small matrix products are exact for any strides and batch", "[product]", float, double) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int64_t>(1 + (random() % most)); };
  const auto extent = [&] { return up_to(std::array{1, 5, 26, 90}[random() % 4]); };
  for (int round = 0; round < 500; ++round) {
    const Size size{extent(), extent(), extent(), up_to(2), up_to(3)};
    const auto a_order = static_cast<Order>(random() % 4);
    const auto b_order = static_cast<Order>(random() % 4);
    check_product<TestType>(size, a_order, b_order, random);
  }
}

TEMPLATE_TEST_CASE("blocked matrix products are exact", "[product]", float, double) {
  std::mt19937 random(2);
  const Order a_order = GENERATE(Order::by_rows, Order::by_columns);
  const Order b_order = GENERATE(Order::shared, Order::by_columns, Order::scattered);
  for (const Size& size : large_sizes) check_product<TestType>(size, a_order, b_order, random);
}

TEMPLATE_TEST_CASE("a matrix product has the same bits for any thread count and rounding mode", "[product]",
                   float, double) {
  std::mt19937 random(3);
  const Order a_order = GENERATE(Order::by_rows, Order::by_columns);
  const Order b_order = GENERATE(Order::by_rows, Order::by_columns);
  const int threads = base::thread_count();
  for (const Size& size : large_sizes) {
    const Problem<TestType> problem(size, a_order, b_order, false, random);
    for (const ir::Isa isa : generated_isas()) {
      CAPTURE(size.rows, size.columns, size.depth, a_order, b_order, isa);
      base::set_thread_count(1);
      const std::vector<TestType> alone = problem.product(isa);
      for (const int count : {2, 7}) {
        base::set_thread_count(count);
        std::fesetround(FE_UPWARD);
        const std::vector<TestType> shared = problem.product(isa);
        std::fesetround(FE_TONEAREST);
        CHECK((shared == alone));
      }
    }
  }
  base::set_thread_count(threads);
}

TEST_CASE("bfloat16 terms give the same sums when they are taken in pairs", "[product]") {
  std::mt19937 random(4);
  const int64_t depth = GENERATE(6, 77, 801);
  const Order order = GENERATE(Order::by_rows, Order::by_columns);
  Problem<float> problem({50, 110, depth}, order, Order::by_columns, true, random);
  const auto rounded = [](const Operand<float>& operand, int64_t rows, int64_t columns) {
    MatrixProduct::Operand description = operand.description();
    description.batch_strides.clear();
    description.layout = std::make_shared<const passes::Strided>(
        passes::Strided{float32,
                        bfloat16,
                        {},
                        {{{rows, {description.row_stride}}}, {{columns, {description.column_stride}}}}});
    return description;
  };
  const MatrixProduct product{.rows = 50,
                              .columns = 110,
                              .depth = depth,
                              .a = rounded(problem.a, 50, depth),
                              .b = rounded(problem.b, depth, 110),
                              .in_pairs = true};
  const std::vector<float> expected = problem.by_definition();
  for (const ir::Isa isa : all_isas()) {
    std::vector<float> c(expected.size());
    cpu::multiply(product, isa, problem.a.data, problem.b.data, c.data());
    CHECK((c == expected));
  }
}

TEST_CASE("a long float32 product is summed in blocks", "[product]") {
  // Summed in order, these terms are off by 1%.
  constexpr int64_t depth = 1'000'000;
  const std::vector<float> tenths(depth, 0.1F);
  const std::vector<float> ones(depth, 1);
  const int64_t stride = GENERATE(0, 1);
  for (const ir::Isa isa : all_isas()) {
    float sum = 0;
    cpu::multiply({float32, {}, 1, 1, depth, {{}, 0, stride}, {{}, stride, 0}}, isa, tenths.data(),
                  ones.data(), &sum);
    CHECK(std::abs((sum / (depth * double{0.1F})) - 1) < 1e-5);
  }
}

}  // namespace
}  // namespace jacana::testing
