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
  NanRepair(Packer& packer, const Lines& rows, const Lines& columns, std::byte* c, int64_t row_stride)
      : packer_(packer),
        rows_(rows),
        columns_(columns),
        c_(static_cast<T*>(static_cast<void*>(c))),
        row_stride_(row_stride) {}

  void run() const {
    if (operands_are_finite()) return;
    for (int64_t row = 0; row < rows_.count; row += side) {
      for (int64_t column = 0; column < columns_.count; column += side) repair_tile(row, column);
    }
  }

 private:
  static constexpr int64_t side = 32;
  using Tile = std::array<std::array<T, side>, side>;

  /// Up to a tile's side of the lines and of their depth, with a row for each step of the depth.
  void read(Tile& tile, const Lines& lines, int64_t line, int64_t start) const {
    packer_.pack(packer_.part(lines, line, side, start, side), side,
                 reinterpret_cast<std::byte*>(tile.data()));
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
    Tile left{};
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
        if (!std::exchange(packed, true)) {
          read(left, rows_, row, start);
          read(right, columns_, column, start);
        }
        for (int64_t k = 0; k < depth; ++k) add_terms(totals[i], left[k][i], right[k]);
      }
      if (!packed) break;
    }
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) {
        if (T& c = result(row + i, column + j); std::isnan(c)) c = totals[i][j];
      }
    }
  }

  static void add_terms(std::array<T, side>& totals, T a, const std::array<T, side>& b) {
    if (a == 0) return;
    for (int64_t j = 0; j < side; ++j) totals[j] += (b[j] == 0 ? 0 : a) * b[j];
  }

  Packer& packer_;
  const Lines& rows_;
  const Lines& columns_;
  T* c_;
  int64_t row_stride_;
};

}  // namespace

void repair_nans(Packer& packer, const Lines& rows, const Lines& columns, std::byte* c, int64_t row_stride) {
  if (packer.size() == 8) return NanRepair<double>(packer, rows, columns, c, row_stride).run();
  NanRepair<float>(packer, rows, columns, c, row_stride).run();
}

}  // namespace jacana::cpu
