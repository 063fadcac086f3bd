#include "jit/cpu/product/matrix_product.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>
#include <utility>

#include "jit/base/ieee_mode.hpp"
#include "jit/base/parallel.hpp"
#include "jit/base/scratch_pool.hpp"
#include "jit/base/settings.hpp"
#include "jit/cpu/product/nan_repair.hpp"
#include "jit/cpu/product/packer.hpp"

// A task takes one block of the result. For each block of the depth it packs its columns of b, which then
// stay in the second-level cache while rows of a pass by, a tile at a time.
//
// How the depth is cut, and so how each element rounds, follows from the shapes and strides alone. The number
// of threads only cuts the rows and columns.
namespace jacana::cpu {
namespace {

using std::int64_t;

/// When b is read only once, this many of its rows are streamed side by side.
constexpr int64_t streamed_depth_block = 16;
constexpr int64_t deepest_dot = 4096;
constexpr int64_t shallowest_dot = 64;
constexpr int64_t first_level_bytes = 32 << 10;
/// A result smaller than this cannot keep threads busy, so its depth is cut into slabs that are summed last.
constexpr int64_t smallest_shared_result = 128 << 7;
constexpr int64_t thinnest_slab = 2048;
constexpr int64_t most_slabs = 32;
/// With more rows, transposing b takes too little of the time to avoid.
constexpr int64_t most_transposed_rows = 256;
/// With fewer rows or columns, making the pairs takes longer than it saves.
constexpr int64_t least_paired_lines = 32;

int64_t ceil_div(int64_t count, int64_t step) { return count <= step ? 1 : (count + step - 1) / step; }
int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

/// The length of the fewest nearly equal pieces, of at most about `longest`, that cover `count`.
int64_t even_piece(int64_t count, int64_t longest, int64_t step) {
  return count <= longest ? count : round_up(ceil_div(count, ceil_div(count, longest)), step);
}

class Multiplication {
 public:
  Multiplication(const MatrixProduct& product, ir::Isa isa, const void* a, const void* b,
                 std::optional<ProductPiece> piece)
      : product_(product),
        piece_(piece),
        kernels_{isa, product.dtype == float64 ? 8 : 4},
        size_(kernels_.size),
        batch_rank_(std::ssize(product.batch_extents)) {
    a_ = lines_of(product.a, a, true);
    b_ = lines_of(product.b, b, false);
    arrange();
    cut_depth();
    cut_result();
  }

  void run(std::byte* c) const {
    const int64_t result_bytes = batches_ * a_.count * b_.count * size_;
    if (piece_) c += piece_->begin * (result_bytes / piece_->extent);
    const std::shared_ptr<void> partial = slabs_ > 1 ? base::temporary_bytes(slabs_ * result_bytes) : nullptr;
    std::byte* target = partial ? static_cast<std::byte*>(partial.get()) : c;
    const auto task = [this, target](int64_t begin, int64_t end) { run_tasks(begin, end, target); };
    if (cycles_ >= base::least_parallel_cycles) {
      base::run_interruptibly(task_count(), 1, cycles_, task);
    } else {
      task(0, task_count());
    }
    if (partial) sum_slabs(target, c);
  }

  bool ran_portable() const { return kernels_.ran_portable; }

 private:
  /// Rows of the result.
  struct Block {
    std::byte* data;
    int64_t row_stride;
  };

  /// Of a batch axis.
  int64_t extent(int64_t axis) const {
    return piece_ && piece_->axis == axis ? piece_->extent : product_.batch_extents[axis];
  }

  bool is_plain() const { return a_.source == nullptr && b_.source == nullptr; }

  int64_t element_bytes(const MatrixProduct::Operand& operand) const {
    return operand.layout ? itemsize(operand.layout->dtype) : size_;
  }

  /// The rows of a, or the columns of b, of the first matrix of the piece.
  Lines lines_of(const MatrixProduct::Operand& operand, const void* start, bool is_left) {
    const auto rows = static_cast<int>(batch_rank_);
    const int64_t bytes = element_bytes(operand);
    Lines lines{static_cast<const std::byte*>(start), is_left ? product_.rows : product_.depth,
                is_left ? product_.depth : product_.columns, operand.row_stride, operand.column_stride};
    const bool is_cut = piece_ && (is_left || piece_->axis < rows);
    if (const passes::Strided* layout = operand.layout.get()) {
      // In a tiled loop, only the piece's own memory exists.
      const bool is_apart = is_cut && layout->piece_bytes(piece_->axis) > 0;
      const int64_t pitch = is_apart ? layout->piece_bytes(piece_->axis) : 0;
      const ir::Interval reach = layout->reach(is_apart ? piece_->axis : -1);
      const std::byte* memory =
          lines.data - (layout->origin.offset * bytes) + (is_apart ? piece_->begin * pitch : 0);
      const int64_t last = is_apart ? (piece_->extent - 1) * pitch : 0;
      lines.source =
          &(sources_[is_left ? 0 : 1] = {layout, layout->has_strides(), memory + (reach.low * bytes),
                                         memory + last + ((reach.high + 1) * bytes)});
      lines.line_axis = rows;
      lines.depth_axis = rows + 1;
      if (!lines.has_strides()) lines.line_stride = lines.depth_stride = 0;
    }
    if (is_cut && piece_->axis < rows)
      lines.data += piece_->begin * operand.batch_strides[piece_->axis] * bytes;
    if (is_cut && piece_->axis == rows)
      lines = Packer(kernels_).part(lines, piece_->begin, piece_->extent, 0, lines.depth);
    return is_left ? lines : lines.transposed();
  }

  /// Tiles want the columns of b side by side. If they are not, and a is far smaller, it is cheaper to
  /// compute the transpose of the result.
  bool prefers_transpose() const {
    return !lies_across(b_) && a_.count <= most_transposed_rows &&
           2 * a_.count <= std::min(b_.count, b_.depth) &&
           2 * a_.count * size_ > native::vector_bytes(kernels_.isa) && kernels_.isa != ir::Isa::portable;
  }

  /// Makes the matrices as large as possible, and turns the product so that the lanes are full.
  void arrange() {
    for (; batch_rank_ > 0; --batch_rank_) {
      const int64_t matrices = extent(batch_rank_ - 1);
      const int64_t stride = product_.a.batch_strides[batch_rank_ - 1];
      if (matrices == 1) continue;
      if (product_.b.batch_strides[batch_rank_ - 1] != 0 || !a_.has_strides()) break;
      if (a_.count == 1) a_.line_stride = stride;
      if (stride != a_.count * a_.line_stride) break;
      a_.count *= matrices;
    }
    for (int64_t axis = 0; axis < batch_rank_; ++axis) batches_ *= extent(axis);
    if (b_.count == 1 && is_plain()) b_.line_stride = 1;
    uses_dots_ = is_dense_ && kernels_.isa != ir::Isa::portable && a_.depth_stride == 1 &&
                 b_.depth_stride == 1 && a_.depth >= shallowest_dot &&
                 std::min(a_.count, b_.count) <= dot_lines;
    transposes_ = is_dense_ && !uses_dots_ && prefers_transpose();
    swapped_ = transposes_ || (is_dense_ && !uses_dots_ && b_.count == 1 && a_.line_stride == 1);
    in_pairs_ = product_.in_pairs && std::min(a_.count, b_.count) >= least_paired_lines;
    if (swapped_) std::swap(a_, b_);
    c_row_stride_ = is_dense_ ? b_.count : product_.c_row_stride;

    const int64_t lanes = native::vector_bytes(kernels_.isa) / size_;
    const int64_t vectors =
        std::min<int64_t>(ceil_div(b_.count, lanes), native::most_tile_vectors(kernels_.isa));
    tile_columns_ = vectors * lanes;
    tile_rows_ = native::tile_rows(kernels_.isa, static_cast<int>(vectors));
  }

  void cut_depth() {
    const bool streams = is_dense_ && a_.count <= native::most_tile_rows && b_.line_stride == 1 &&
                         b_.count > 2 * tile_columns_ && a_.depth * b_.count * size_ > packed_b_bytes;
    const bool is_small = streams || batches_ * a_.count * b_.count < smallest_shared_result;
    const int64_t slabs =
        is_small && is_dense_ ? std::clamp<int64_t>(a_.depth / thinnest_slab, 1, most_slabs) : 1;
    slab_ = round_up(ceil_div(a_.depth, slabs), 16);
    slabs_ = ceil_div(a_.depth, slab_);
    depth_block_ = even_piece(slab_, uses_dots_ ? deepest_dot : longest_depth_block, is_plain() ? 16 : 64);
    for (const Lines* lines : {&a_, &b_}) {
      // Blocks that end with the runs of an operand have strides, and may be read in place.
      const int64_t run =
          lines->has_strides() ? 0 : lines->source->layout->axes[lines->depth_axis].back().extent;
      if (run < longest_depth_block / 3) continue;
      int64_t pieces = ceil_div(run, longest_depth_block);
      while (run % pieces != 0 && run / pieces > longest_depth_block / 3) ++pieces;
      if (run % pieces != 0) continue;
      depth_block_ = run / pieces;
      slab_ = round_up(slab_, depth_block_);
      slabs_ = ceil_div(a_.depth, slab_);
      break;
    }
    if (streams && a_.depth > 16)
      depth_block_ = a_.count <= 2 ? streamed_depth_block / 2 : streamed_depth_block;
  }

  int64_t task_count() const {
    return slabs_ * batches_ * ceil_div(a_.count, block_rows_) * ceil_div(b_.count, block_columns_);
  }

  void cut_result() {
    // Multiples of `dot_lines`, so that a line's group does not depend on the blocks.
    const int64_t row_step = 2 * tile_rows_;
    // Narrower instruction sets come with smaller caches.
    const int64_t room = kernels_.isa == ir::Isa::avx512 ? packed_b_bytes : packed_b_bytes / 2;
    int64_t widest = room / (depth_block_ * size_);
    if (!b_.has_strides()) widest = std::min(widest, longest_gathered);
    widest -= widest % tile_columns_;
    block_columns_ = uses_dots_ ? b_.count : even_piece(b_.count, widest, tile_columns_);
    const int64_t tallest = std::tuple_size_v<decltype(ProductWorkspace::c)> / (block_columns_ * size_);
    block_rows_ = transposes_ ? even_piece(a_.count, tallest - (tallest % row_step), row_step) : a_.count;

    const double vectors =
        static_cast<double>(ceil_div(b_.count * size_, native::vector_bytes(kernels_.isa)));
    // Two multiply-adds a cycle, and a few cycles to bring in each vector of b and to write each of c.
    const double per_vector = (static_cast<double>(a_.count + 8) * static_cast<double>(a_.depth + 8)) / 2;
    if (!piece_) cycles_ = static_cast<double>(batches_) * vectors * per_vector;
    while (base::worth_threads(cycles_) && task_count() < int64_t{4} * base::thread_count()) {
      // Halving the rows packs b once more, and halving the columns reads a once more.
      const bool may_cut_rows = block_rows_ >= 2 * row_step;
      if (block_columns_ > tile_columns_ && (!may_cut_rows || 2 * block_columns_ >= block_rows_)) {
        block_columns_ = round_up(ceil_div(block_columns_, 2), tile_columns_);
      } else if (may_cut_rows) {
        block_rows_ = round_up(ceil_div(block_rows_, 2), row_step);
      } else {
        break;
      }
    }
  }

  std::pair<Lines, Lines> matrices(int64_t batch) const {
    std::pair pair(a_, b_);
    for (int64_t axis = batch_rank_ - 1; axis >= 0; --axis) {
      const int64_t member = batch % extent(axis);
      batch /= extent(axis);
      (swapped_ ? pair.second : pair.first).data +=
          member * product_.a.batch_strides[axis] * element_bytes(product_.a);
      (swapped_ ? pair.first : pair.second).data +=
          member * product_.b.batch_strides[axis] * element_bytes(product_.b);
    }
    return pair;
  }

  void run_tasks(int64_t begin, int64_t end, std::byte* c) const {
    const int64_t row_blocks = ceil_div(a_.count, block_rows_);
    const int64_t blocks = row_blocks * ceil_div(b_.count, block_columns_);
    Packer packer(kernels_);
    Lines packed;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t matrix = task / blocks;
      const int64_t row = task % blocks % row_blocks * block_rows_;
      const int64_t column = task % blocks / row_blocks * block_columns_;
      const int64_t first = matrix / batches_ * slab_;
      const auto [a, b] = matrices(matrix % batches_);
      const Lines rows = packer.part(a, row, block_rows_, first, slab_);
      const Lines columns = packer.part(b, column, block_columns_, first, slab_);
      std::byte* result = c + (matrix * a.count * c_row_stride_ * size_);
      if (!transposes_) {
        run_task(packer, rows, columns, {result + (((row * c_row_stride_) + column) * size_), c_row_stride_},
                 packed);
        continue;
      }
      const Block block{packer.workspace().c.data(), columns.count};
      run_task(packer, rows, columns, block, packed);
      kernels_.pack({block.data, rows.count, columns.count, block.row_stride, 1}, a.count,
                    result + (((column * a.count) + row) * size_));
    }
  }

  /// `packed` says what the workspace holds of b.
  void run_task(Packer& packer, const Lines& a, const Lines& b, Block c, Lines& packed) const {
    for (int64_t start = 0; start < a.depth; start += depth_block_) {
      const Lines rows = packer.simplified(packer.part(a, 0, a.count, start, depth_block_));
      const Lines columns = packer.simplified(packer.part(b, 0, b.count, start, depth_block_));
      if (!uses_dots_) {
        multiply_block(packer, rows, columns, c, start > 0 || product_.subtracts, packed);
      } else if (a_.count >= b_.count) {
        kernels_.dots(rows, columns.source ? packed_strip(packer, columns) : columns, c.data, c.row_stride, 1,
                      start > 0);
      } else {
        kernels_.dots(columns, rows.source ? packed_strip(packer, rows) : rows, c.data, 1, c.row_stride,
                      start > 0);
      }
    }
    if (product_.derivative) repair_nans(packer, a, b, c.data, c.row_stride);
  }

  /// Whether columns that could be read in place are read often enough, and lie far enough apart, to copy.
  bool is_worth_packing(const Lines& columns, int64_t rows) const {
    const int64_t pitch = std::abs(columns.depth_stride) * size_;
    if (pitch * columns.depth <= first_level_bytes) return false;
    if (pitch <= 1024) return rows > 16 * tile_rows_;
    // Rows that are a multiple of 1 KB apart crowd a few sets of the cache.
    return rows > (pitch % 1024 == 0 ? 3 : 8) * tile_rows_;
  }

  void pack_columns(Packer& packer, const Lines& columns, std::byte* panels) const {
    packer.pack(columns, tile_columns_, panels);
    for (int64_t first = 0; in_pairs_ && first < columns.count; first += tile_columns_)
      pair_panel(panels + (first * columns.depth * size_), tile_columns_, columns.depth);
    if (!product_.subtracts) return;
    auto* elements = reinterpret_cast<double*>(panels);
    std::transform(elements, elements + (round_up(columns.count, tile_columns_) * columns.depth), elements,
                   std::negate());
  }

  /// Packed as one panel, the strip's columns become a row-major matrix.
  Lines packed_strip(Packer& packer, const Lines& strip) const {
    std::byte* rows = packer.workspace().a.data();
    const int64_t pitch = round_up(strip.depth, 16);
    packer.pack(strip.transposed(), pitch, rows);
    if (in_pairs_) pair_strip(rows, strip.count, pitch, strip.depth);
    return {rows, strip.count, strip.depth, pitch, 1};
  }

  void multiply_block(Packer& packer, const Lines& rows, const Lines& columns, Block c, bool adds,
                      Lines& packed) const {
    native::Tiles tile{.b = columns.data,
                       .b_depth_stride = columns.depth_stride * size_,
                       .b_tile_stride = tile_columns_ * size_,
                       .c_row_stride = c.row_stride * size_,
                       .depth = in_pairs_ ? ceil_div(rows.depth, 2) : rows.depth,
                       .adds = adds,
                       .in_pairs = in_pairs_};
    if (columns.source != nullptr || columns.line_stride != 1 || product_.subtracts ||
        is_worth_packing(columns, rows.count)) {
      std::byte* panels = packer.workspace().b.data();
      if (std::exchange(packed, columns) != columns) pack_columns(packer, columns, panels);
      tile.b = panels;
      tile.b_depth_stride = tile_columns_ * size_;
      tile.b_tile_stride *= columns.depth;
    }
    const bool packs_a = rows.source != nullptr ||
                         (rows.line_stride == 1 && rows.count > tile_rows_ && columns.count > tile_columns_ &&
                          std::abs(rows.depth_stride) * size_ * rows.depth > first_level_bytes);
    // Rows that need no transposing are copied a tile at a time, and so stay in the first-level cache.
    const int64_t strip_rows = !packs_a                 ? rows.count
                               : rows.depth_stride == 1 ? tile_rows_
                                                        : strip_bytes / size_;
    for (int64_t row = 0; row < rows.count; row += strip_rows) {
      const Lines strip = packer.part(rows, row, strip_rows, 0, rows.depth);
      tile.c = c.data + (row * tile.c_row_stride);
      const Lines ready = packs_a ? packed_strip(packer, strip) : strip;
      if (row + strip_rows < rows.count)
        Packer::prefetch(packer.part(rows, row + strip_rows, strip_rows, 0, rows.depth));
      run_tiles(tile, ready, columns.count);
    }
  }

  /// `corner` gives the depth, and where b and c lie.
  void run_tiles(const native::Tiles& corner, const Lines& rows, int64_t columns) const {
    const int64_t whole_tiles = columns / tile_columns_;
    native::Tiles tiles = corner;
    tiles.a_row_stride = rows.line_stride * size_;
    tiles.a_depth_stride = rows.depth_stride * size_;
    const auto run = [&](int64_t count, int64_t width) {
      tiles.count = count;
      tiles.columns = width;
      if (count > 0 && width > 0) kernels_.multiply(tiles);
    };
    for (int64_t row = 0; row < rows.count; row += tiles.rows) {
      // Two middling tiles are faster than a full one and a sliver.
      const int64_t rest = rows.count - row;
      tiles.rows = rest <= tile_rows_ ? rest : std::min(tile_rows_, (rest + 1) / 2);
      tiles.a = rows.data + (row * tiles.a_row_stride);
      tiles.b = corner.b;
      tiles.c = corner.c + (row * tiles.c_row_stride);
      run(whole_tiles, tile_columns_);
      run(1, columns % tile_columns_);
    }
  }

  /// As the product of a row of ones with them.
  void sum_slabs(const std::byte* partial, std::byte* c) const {
    static constexpr float narrow_one = 1;
    static constexpr double wide_one = 1;
    const int64_t count = batches_ * a_.count * b_.count;
    const void* one = size_ == 8 ? static_cast<const void*>(&wide_one) : &narrow_one;
    const native::Tiles corner{.b = partial,
                               .c = c,
                               .b_depth_stride = count * size_,
                               .b_tile_stride = tile_columns_ * size_,
                               .depth = slabs_};
    run_tiles(corner, {.data = static_cast<const std::byte*>(one), .count = 1}, count);
  }

  const MatrixProduct& product_;
  std::optional<ProductPiece> piece_;
  ProductKernels kernels_;
  int64_t size_;
  std::array<Source, 2> sources_;
  Lines a_;
  Lines b_;
  int64_t batch_rank_;
  int64_t batches_ = 1;
  bool is_dense_ = product_.c_row_stride == 0;
  int64_t c_row_stride_ = 0;
  bool uses_dots_ = false;
  bool swapped_ = false;     ///< `a_` is the product's b.
  bool transposes_ = false;  ///< It is swapped, and the result is no vector.
  bool in_pairs_ = false;
  double cycles_ = 0;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
  int64_t block_rows_ = 0;
  int64_t block_columns_ = 0;
  int64_t slabs_ = 1;
  int64_t slab_ = 0;
  int64_t depth_block_ = 0;
};

}  // namespace

bool multiply(const MatrixProduct& product, ir::Isa isa, const void* a, const void* b, void* c,
              std::optional<ProductPiece> piece) {
  const base::IeeeMode mode;
  const Multiplication multiplication(product, isa, a, b, piece);
  multiplication.run(static_cast<std::byte*>(c));
  return multiplication.ran_portable();
}

}  // namespace jacana::cpu
