#include "jacana/nn.hpp"
#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

template <auto Convolve>
Tensor convolved(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                 const Shape& stride, const Argument& padding, const Shape& dilation, std::int64_t groups) {
  nn::ConvOptions options{bias, stride, {0}, dilation, groups};
  if (const auto* name = padding.value->get<std::string>()) {
    options.padding = name->c_str();
  } else {
    read(padding, static_cast<Shape&>(options.padding));
  }
  return Convolve(x, weight, options);
}

template <auto Convolve>
Tensor convolved_back(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                      const Shape& stride, const Shape& padding, const Shape& output_padding,
                      std::int64_t groups, const Shape& dilation) {
  return Convolve(x, weight, {bias, stride, padding, output_padding, groups, dilation});
}

}  // namespace

Entries convolution_functions() {
  return {
      {"nn.conv1d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", convolved<nn::conv1d>,
       "Cross-correlates (batch, channels, length) with (outputs, inputs / groups, width). padding may be "
       "'same' "
       "or 'valid'."},
      {"nn.conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", convolved<nn::conv2d>,
       "Cross-correlates (batch, channels, height, width) with (outputs, inputs / groups, height, width). "
       "padding "
       "may be 'same' or 'valid'."},
      {"nn.conv_transpose1d(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, "
       "dilation=1)",
       convolved_back<nn::conv_transpose1d>,
       "The transpose of conv1d, with a weight of (inputs, outputs / groups, width)."},
      {"nn.conv_transpose2d(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, "
       "dilation=1)",
       convolved_back<nn::conv_transpose2d>,
       "The transpose of conv2d, with a weight of (inputs, outputs / groups, height, width)."},
  };
}

}  // namespace jacana::tools
