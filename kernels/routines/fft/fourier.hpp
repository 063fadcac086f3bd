#pragma once

#include <complex>
#include <cstdint>
#include <memory>

namespace jacana::kernels {

/// Unscaled discrete Fourier transforms of one positive length n, each in O(n log n) steps. It holds tables
/// and scratch space, so it serves one thread at a time.
class Fourier {
 public:
  using Complex = std::complex<double>;

  /// Past this, the library's 32-bit index arithmetic could overflow.
  static constexpr std::int64_t longest = std::int64_t{1} << 27;

  explicit Fourier(std::int64_t length);
  Fourier(const Fourier&) = delete;
  Fourier& operator=(const Fourier&) = delete;
  ~Fourier();

  /// y[k] is the sum of x[j] exp(-2 pi i j k / n).
  void forward(const Complex* x, Complex* y);
  /// The same with the opposite sign.
  void backward(const Complex* x, Complex* y);
  /// Only the first n / 2 + 1 frequencies, whose conjugates are the rest.
  void forward(const double* x, Complex* y);
  void backward(const Complex* x, double* y);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jacana::kernels
