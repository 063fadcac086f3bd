#pragma once

#include <random>

#include "jacana/jacana.hpp"

namespace jacana::testing {

/// A seeded chain of random operations. The same seed and input types give the same chain, traced or not.
class RandomProgram {
 public:
  enum class Kind : std::uint8_t {
    /// Every dtype and operation. Long sums get small whole numbers, so that their order changes no bit.
    exact,
    /// float64, differentiable, and well away from overflow.
    smooth,
  };

  RandomProgram(unsigned seed, Kind kind) : seed_(seed), kind_(kind) {}

  Tensors inputs(std::string_view device = "cpu") const;
  Tensors operator()(const Tensors& inputs) const;
  /// The operations and their results' types, for a failure's message.
  std::string describe() const;

 private:
  Tensors run(const Tensors& inputs, std::string* log) const;

  unsigned seed_;
  Kind kind_;
};

/// JACANA_TEST_SEEDS="first count" searches further than the quick default.
std::vector<unsigned> seeds(unsigned count);

/// What a step draws from.
class Draw {
 public:
  /// New data goes to the device of the first tensor in the pool.
  Draw(unsigned seed, bool smooth, Tensors pool)
      : engine_(seed),
        smooth_(smooth),
        device_(pool.empty() ? "cpu" : pool[0].device()),
        pool_(std::move(pool)) {}

  bool smooth() const { return smooth_; }
  Tensors& pool() { return pool_; }

  /// In [low, high].
  int number(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool coin() { return number(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[number(0, static_cast<int>(choices.size()) - 1)];
  }

  std::int64_t extent();
  Shape shape();
  DType dtype();
  int axis(const Tensor& x) { return number(0, x.ndim() - 1); }
  Tensor data(const Shape& shape, DType dtype);
  /// Positions in [-extent, extent).
  Tensor positions(const Shape& shape, std::int64_t extent);
  /// A recent result, more often than an old one.
  Tensor earlier();
  /// An earlier result if one broadcasts with `x`, and otherwise new data that does.
  Tensor partner(const Tensor& x);

 private:
  std::mt19937 engine_;
  bool smooth_;
  std::string device_;
  Tensors pool_;
};

/// A step may throw `jacana::Error` if it does not suit its operand; it is then skipped.
struct RandomStep {
  std::string_view name;
  bool smooth;
  Tensor (*apply)(Draw& draw, const Tensor& x);
};

/// Every operation has a line here.
std::span<const RandomStep> random_steps();

}  // namespace jacana::testing
