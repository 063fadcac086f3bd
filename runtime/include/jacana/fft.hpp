#pragma once

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Discrete Fourier transforms, in O(n log n) steps for any length up to 2^27. They work in double precision
/// and round once. Integers count as float64, and half precision as float32.
namespace jacana::fft {

struct Options {
  /// The length of the signal: the input is cut or padded with zeros to fit. By default it fits as it is, and
  /// m frequencies of a real signal stand for a length of 2 (m - 1).
  std::optional<std::int64_t> n;
  int axis = -1;
  /// The direction that divides by n: "backward" or "forward". "ortho" divides both by its square root.
  std::string norm = "backward";
};

Tensor fft(const Tensor& x, const Options& options = {});
Tensor ifft(const Tensor& x, const Options& options = {});
/// The first n / 2 + 1 frequencies of a real signal.
Tensor rfft(const Tensor& x, const Options& options = {});
Tensor irfft(const Tensor& x, const Options& options = {});
/// The real spectrum of a Hermitian signal, from its first n / 2 + 1 elements.
Tensor hfft(const Tensor& x, const Options& options = {});
Tensor ihfft(const Tensor& x, const Options& options = {});

struct OptionsN {
  std::optional<Shape> s;  ///< `n` for each axis, where -1 stands for the input's extent.
  Axes axes;               ///< By default all, or as many of the last as `s` lists.
  std::string norm = "backward";
};

Tensor fftn(const Tensor& x, const OptionsN& options = {});
Tensor ifftn(const Tensor& x, const OptionsN& options = {});
/// The last of the axes is the one that is halved.
Tensor rfftn(const Tensor& x, const OptionsN& options = {});
Tensor irfftn(const Tensor& x, const OptionsN& options = {});

struct FrequencyOptions {
  double d = 1;  ///< The spacing of the samples.
  DType dtype = float64;
  std::string device = "cpu";
};
/// The frequencies of `fft` and `rfft`, in cycles per unit of `d`.
Tensor fftfreq(std::int64_t n, const FrequencyOptions& options = {});
Tensor rfftfreq(std::int64_t n, const FrequencyOptions& options = {});

struct ShiftOptions {
  Axes axes;
};
/// Moves the zero frequency to the middle, and back.
Tensor fftshift(const Tensor& x, const ShiftOptions& options = {});
Tensor ifftshift(const Tensor& x, const ShiftOptions& options = {});

}  // namespace jacana::fft
