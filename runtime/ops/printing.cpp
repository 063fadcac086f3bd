#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "jacana/manipulation.hpp"
#include "jit/base/half.hpp"
#include "runtime/core/recorder.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

constexpr std::int64_t most_printed = 1000;
constexpr std::int64_t edge = 3;
constexpr std::size_t line_width = 80;

double rounded_to(DType dtype, double value) {
  if (dtype == float16) return ir::from_float16_bits(ir::to_float16_bits(value));
  if (dtype == bfloat16) return ir::from_bfloat16_bits(ir::to_bfloat16_bits(value));
  return dtype == float32 ? static_cast<float>(value) : value;
}

/// The fewest digits that tell the value from its neighbours in `dtype`, up to a limit.
std::string float_text(double value, DType dtype, int most_digits) {
  if (std::isnan(value)) return "nan";
  double shortest = value;
  for (int digits = 1; digits <= most_digits; ++digits) {
    const std::string rounded = fmt::format("{:.{}e}", value, digits - 1);
    // strtod would expect the decimal mark of the host program's locale.
    fast_float::from_chars(rounded.data(), rounded.data() + rounded.size(), shortest);
    if (rounded_to(dtype, shortest) == value) break;
  }
  const std::string text = fmt::format("{}", shortest);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::vector<std::string> element_texts(const Tensor& x) {
  std::vector<std::string> texts;
  const DType dtype = x.dtype();
  const int digits = x.ndim() == 0 ? 17 : 8;
  if (is_complex(dtype)) {
    for (const auto z : x.to_vector<std::complex<double>>()) {
      const std::string imag = float_text(z.imag(), real_dtype(dtype), digits);
      texts.push_back(fmt::format("{}{}{}j", float_text(z.real(), real_dtype(dtype), digits),
                                  imag[0] == '-' ? "" : "+", imag));
    }
  } else if (is_floating(dtype)) {
    for (const double value : x.to_vector<double>()) texts.push_back(float_text(value, dtype, digits));
  } else if (dtype == uint64) {
    for (const auto value : x.to_vector<std::uint64_t>()) texts.push_back(std::to_string(value));
  } else if (dtype == bool_) {
    for (const bool value : x.to_vector<bool>()) texts.emplace_back(value ? "True" : "False");
  } else {
    for (const auto value : x.to_vector<std::int64_t>()) texts.push_back(std::to_string(value));
  }
  return texts;
}

class Printer {
 public:
  explicit Printer(Tensor x) : whole_(x.shape()) {
    for (int axis = 0; axis < x.ndim() && element_count(whole_) > most_printed; ++axis) {
      if (whole_[axis] <= 2 * edge) continue;
      x = concat({ops::slice(x, axis, 0, edge), ops::slice(x, axis, whole_[axis] - edge, edge)},
                 {.axis = axis});
    }
    shown_ = x.shape();
    elements_ = element_texts(x);
    for (const std::string& element : elements_) width_ = std::max(width_, element.size());
  }

  std::string run() {
    print(0);
    return std::move(text_);
  }

 private:
  void print(std::size_t axis) {
    if (axis == shown_.size()) {
      text_ += fmt::format("{:>{}}", elements_[next_++], width_);
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < shown_[axis]; ++i) {
      if (i > 0) separate(axis);
      if (i == edge && shown_[axis] < whole_[axis]) {
        text_ += "...";
        separate(axis);
      }
      print(axis + 1);
    }
    text_ += ']';
  }

  void separate(std::size_t axis) {
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    std::size_t breaks = std::min<std::size_t>(shown_.size() - 1 - axis, 2);
    if (breaks == 0 && column + width_ + 3 > line_width) breaks = 1;
    text_ += ',';
    text_.append(breaks, '\n');
    text_.append(breaks == 0 ? 1 : axis + 1, ' ');
  }

  Shape whole_;
  Shape shown_;
  std::vector<std::string> elements_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (tensor.is_traced()) return fmt::format("<traced {}>", to_string(type_of(tensor)));
  if (tensor.size() == 0) return "[]";
  const trace::Pause pause;
  return Printer(tensor).run();
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace jacana
