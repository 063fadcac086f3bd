#include "jit/cpu/product/nan_repair.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace jacana::cpu {
namespace {

using std::int64_t;

template <class T>
class NanRepair {
 public:
  NanRepair(const Lines& rows, const Lines& columns, std::byte* c, int64_t row_stride)
      : rows_(rows), columns_(columns), c_(static_cast<T*>(static_cast<void*>(c))), row_stride_(row_stride) {}

  void run() const {
    if (operands_are_finite()) return;
    for (int64_t row = 0; row < rows_.count; row += side) {
      for (int64_t column = 0; column < columns_.count; column += side) repair_tile(row, column);
    }
  }

 private:
  static constexpr int64_t side = 32;
  using Tile = std::array<std::array<T, side>, side>;

  static T element(const Lines& lines, int64_t line, int64_t k) {
    const T* first = static_cast<const T*>(static_cast<const void*>(lines.data));
    return first[(line * lines.line_stride) + (k * lines.depth_stride)];
  }
  T& result(int64_t row, int64_t column) const { return c_[(row * row_stride_) + column]; }

  /// An operand that is not finite spoils a whole row or column of the result, so checking the first row and
  /// the first column is enough.
  bool operands_are_finite() const {
    bool finite = true;
    for (int64_t row = 0; row < rows_.count; ++row) finite &= std::isfinite(result(row, 0));
    for (int64_t column = 0; column < columns_.count; ++column) finite &= std::isfinite(result(0, column));
    return finite;
  }

  /// Each sum runs in the order of the depth, so the tiles and the threads do not change its bits.
  void repair_tile(int64_t row, int64_t column) const {
    const int64_t height = std::min(side, rows_.count - row);
    const int64_t width = std::min(side, columns_.count - column);
    Tile totals{};
    Tile right{};
    // A row is settled once every element that is to be replaced is NaN by this rule too.
    const auto is_open = [&](int64_t i) {
      for (int64_t j = 0; j < width; ++j) {
        if (std::isnan(result(row + i, column + j)) && !std::isnan(totals[i][j])) return true;
      }
      return false;
    };
    for (int64_t start = 0; start < rows_.depth; start += side) {
      const int64_t depth = std::min(side, rows_.depth - start);
      bool packed = false;
      for (int64_t i = 0; i < height; ++i) {
        if (!is_open(i)) continue;
        if (!std::exchange(packed, true)) pack(right, column, width, start, depth);
        for (int64_t k = 0; k < depth; ++k)
          add_terms(totals[i], element(rows_, row + i, start + k), right[k]);
      }
      if (!packed) break;
    }
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) {
        if (T& c = result(row + i, column + j); std::isnan(c)) c = totals[i][j];
      }
    }
  }

  void pack(Tile& tile, int64_t column, int64_t width, int64_t start, int64_t depth) const {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < width; ++j) tile[k][j] = element(columns_, column + j, start + k);
    }
  }

  static void add_terms(std::array<T, side>& totals, T a, const std::array<T, side>& b) {
    if (a == 0) return;
    for (int64_t j = 0; j < side; ++j) totals[j] += (b[j] == 0 ? 0 : a) * b[j];
  }

  const Lines& rows_;
  const Lines& columns_;
  T* c_;
  int64_t row_stride_;
};

}  // namespace

void repair_nans(DType dtype, const Lines& rows, const Lines& columns, std::byte* c, int64_t row_stride) {
  if (dtype == float64) return NanRepair<double>(rows, columns, c, row_stride).run();
  NanRepair<float>(rows, columns, c, row_stride).run();
}

}  // namespace jacana::cpu
