#include <fmt/core.h>

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "jacana/nn.hpp"
#include "jacana/products.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/nn/windows.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::nn {
namespace {

using namespace ops;
using namespace trace;
using std::int64_t;

/// What a convolution and its transpose share. Each group is a matrix of filters, and a batch of products.
class Convolution {
 public:
  template <class Options>
  Convolution(std::string_view operation, int axes, const Tensor& x, const Tensor& weight,
              const Options& options)
      : within_(operation), operation_(operation), axes_(axes), groups_(options.groups) {
    check_image(operation, x, axes);
    check_filters(x, weight, options.bias, std::same_as<Options, ConvTransposeOptions>);
    const Shape size = per_axis(operation, "the weight's size", tail(weight.shape(), 2), axes, 1);
    const Shape stride = per_axis(operation, "stride", options.stride, axes, 1);
    const Shape dilation = per_axis(operation, "dilation", options.dilation, axes, 1);
    for (int i = 0; i < axes; ++i) windows_.push_back({size[i], stride[i], dilation[i]});

    const Tensors operands = promote(operation, Domain::numeric, {x, weight, options.bias.value_or(0)});
    dtype_ = operands[0].dtype();
    const DType working = working_dtype(dtype_);
    x_ = cast(operands[0], working);
    filters_ = reshaped(cast(operands[1], working),
                        joined(Shape(batch().size(), 1), Shape{groups_, weight.shape()[0] / groups_,
                                                               element_count(tail(weight.shape(), 1))}));
    if (options.bias) bias_ = reshaped(cast(operands[2], working), joined(Shape{outputs_}, Shape(axes, 1)));
  }

  Tensor forward(const Padding& padding) {
    const Shape given = padding.same ? Shape{} : per_axis(operation_, "padding", padding, axes_, 0);
    Shape counts;
    for (int i = 0; i < axes_; ++i) {
      Window& window = windows_[i];
      const int axis = x_.ndim() - axes_ + i;
      // The last window starts at the last multiple of the stride.
      const int64_t rest = (std::max<int64_t>(x_.shape()[axis], 1) - 1) % window.stride;
      const int64_t total = padding.same ? std::max<int64_t>(0, window.span() - 1 - rest) : 2 * given[i];
      window.before = total / 2;
      count_windows(operation_, window, x_, axis, total - window.before);
      counts.push_back(window.count);
    }
    return finished(matmul(filters_, patches(grouped(image()), windows_)), counts);
  }

  Tensor transposed(const ConvTransposeOptions& options) {
    const Shape padding = per_axis(operation_, "padding", options.padding, axes_, 0);
    const Shape extra = per_axis(operation_, "output_padding", options.output_padding, axes_, 0);
    Shape extents;
    for (int i = 0; i < axes_; ++i) {
      Window& window = windows_[i];
      if (extra[i] >= std::max(window.stride, window.dilation)) {
        throw ValueError(
            fmt::format("{}: output_padding is {}. It must be less than the stride or the dilation.",
                        operation_, to_string(options.output_padding)));
      }
      window.before = padding[i];
      window.count = image()[i];
      check_countable(operation_, {window.count, window.stride}, dtype_);
      extents.push_back(((window.count - 1) * window.stride) + window.span() + extra[i] - (2 * padding[i]));
      if (window.count == 0 || extents.back() < 1) {
        throw ShapeError(
            fmt::format("{}: the padding {} leaves no result for the input of shape {}. Pad less, or "
                        "give a larger input.",
                        operation_, to_string(options.padding), to_string(x_.shape())));
      }
    }
    check_type(operation_, {dtype_, joined(batch(), Shape{outputs_}, extents)});
    return finished(
        transposed_convolution(filters_, grouped({element_count(image())}), windows_, extents, false),
        extents);
  }

 private:
  Shape batch() const { return head(x_.shape(), x_.ndim() - axes_ - 1); }
  Shape image() const { return tail(x_.shape(), x_.ndim() - axes_); }

  Tensor grouped(const Shape& last) const {
    return reshaped(x_, joined(batch(), Shape{groups_, x_.shape()[batch().size()] / groups_}, last));
  }

  Tensor finished(const Tensor& products, const Shape& extents) const {
    const Tensor result = reshaped(products, joined(batch(), Shape{outputs_}, extents));
    return cast(bias_.defined() ? result + bias_ : result, dtype_);
  }

  void check_filters(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                     bool transposes) {
    const int64_t channels = x.shape()[x.ndim() - axes_ - 1];
    const Shape& shape = weight.shape();
    if (groups_ < 1)
      throw ValueError(fmt::format("{}: groups is {}, but must be positive.", operation_, groups_));
    if (weight.ndim() != axes_ + 2 || channels % groups_ != 0 || shape[0] % groups_ != 0 ||
        (transposes ? shape[0] != channels : shape[1] != channels / groups_)) {
      throw ShapeError(fmt::format(
          "{}: a weight of shape {} does not suit {} input channels in {} groups. It must be ({}, {}), with "
          "inputs and outputs divisible by groups.",
          operation_, to_string(shape), channels, groups_,
          transposes ? "inputs, outputs / groups" : "outputs, inputs / groups",
          axes_ == 1 ? "width" : "height, width"));
    }
    if (transposes) check_countable(operation_, {shape[1], groups_}, weight.dtype());
    outputs_ = transposes ? shape[1] * groups_ : shape[0];
    if (bias && bias->shape() != Shape{outputs_}) {
      throw ShapeError(
          fmt::format("{}: the bias has the shape {}, but needs one number for each of {} output channels.",
                      operation_, to_string(bias->shape()), outputs_));
    }
  }

  Within within_;
  std::string_view operation_;
  int axes_;
  int64_t groups_;
  int64_t outputs_ = 0;
  DType dtype_ = float32;
  Windows windows_;
  Tensor x_;
  Tensor filters_;
  Tensor bias_;
};

}  // namespace

Padding::Padding(const char* name) : Shape{0}, same(std::string_view(name) == "same") {
  if (same || std::string_view(name) == "valid") return;
  throw ValueError(
      fmt::format(R"(convolution: there is no padding "{}". Give "same", "valid" or numbers.)", name));
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return Convolution("conv1d", 1, x, weight, options).forward(options.padding);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return Convolution("conv2d", 2, x, weight, options).forward(options.padding);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return Convolution("conv_transpose1d", 1, x, weight, options).transposed(options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return Convolution("conv_transpose2d", 2, x, weight, options).transposed(options);
}

}  // namespace jacana::nn
