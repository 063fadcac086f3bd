#pragma once

#include <random>

#include "jacana/jacana.hpp"

namespace jacana::testing {

/// What a check must know of a step, and of a program that has one. They combine with `|`.
enum Trait : std::uint8_t {
  rough = 1,         ///< It has no derivative, or leaves float64.
  reverse_only = 4,  ///< Its derivative has one mode.
  untraceable = 8,   ///< It reads values.
  on_host = 16,      ///< A GPU leaves it to the CPU.
  nesting = 32,      ///< It holds a random program of its own.
};

enum class Kind : std::uint8_t {
  /// Every dtype and operation. Long sums get small whole numbers, so that their order changes no bit.
  exact,
  /// float64, differentiable, and well away from overflow.
  smooth,
};

/// The choices of one step. Each counts up from 0, the simplest, so that a shrinker can lower them blindly.
class Draw {
 public:
  /// `pool` has the inputs and the results so far. New data goes to the device of the first.
  /// With a seed, choices are made and recorded. Without, they are read from `choices`, and then are 0.
  Draw(Kind kind, int depth, const Tensors& pool, std::vector<int> choices, std::optional<unsigned> seed = {})
      : kind_(kind), depth_(depth), pool_(pool), choices_(std::move(choices)) {
    if (seed) engine_.emplace(*seed);
  }

  bool smooth() const { return kind_ == Kind::smooth; }
  const std::vector<int>& choices() const { return choices_; }
  /// Those of the programs that `body` gave.
  unsigned inner_traits() const { return inner_traits_; }

  /// In [low, high].
  int number(int low, int high);
  bool coin() { return number(0, 1) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[number(0, static_cast<int>(choices.size()) - 1)];
  }

  std::int64_t extent();
  Shape shape();
  DType dtype();
  /// Throws for a scalar.
  int axis(const Tensor& x);
  Axes axes(const Tensor& x);
  Tensor data(const Shape& shape, DType dtype);
  /// Positions in [-extent, extent).
  Tensor positions(const Shape& shape, std::int64_t extent);
  /// An earlier result that broadcasts with `x`, or new data that does.
  Tensor partner(const Tensor& x);
  /// A short random program with one result, for arguments of the types of `examples`.
  Function body(const Tensors& examples);

 private:
  unsigned seed() { return number(0, 99999); }

  Kind kind_;
  int depth_;
  const Tensors& pool_;
  std::vector<int> choices_;
  std::size_t used_ = 0;
  std::optional<std::mt19937> engine_;
  unsigned inner_traits_ = 0;
};

/// Seeded values on the CPU. For an exact program, one tensor in eight has zeros, infinities and NaNs.
Tensor random_data(Kind kind, unsigned seed, const Shape& shape, DType dtype);

}  // namespace jacana::testing
