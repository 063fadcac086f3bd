#include "jit/cuda/blas.hpp"

#include <fmt/core.h>

#include <limits>

#include "jacana/error.hpp"
#include "jit/cuda/allocator.hpp"

namespace jacana::cuda {
namespace {

/// What NVIDIA recommends from Hopper on. With one of our own, cuBLAS allocates nothing inside a graph.
constexpr std::size_t workspace_bytes = 32 << 20;

int as_int(std::int64_t extent) {
  if (extent <= std::numeric_limits<int>::max()) return static_cast<int>(extent);
  throw ShapeError(
      fmt::format("matmul: an extent of {} is more than cuBLAS takes. Split the product.", extent));
}

class Blas {
 public:
  explicit Blas(const Gpu& gpu)
      : gpu_(gpu),
        library_(Library::of_toolkit("cublas", driver_major())),
        workspace_(allocate(gpu, workspace_bytes)) {
    check("cublasCreate", library_.find<int(Handle*)>("cublasCreate_v2")(&handle_));
  }

  void multiply(const Product& product, const void* a, const void* b, void* result) {
    const std::scoped_lock lock(mutex_);
    if (Handle stream = gpu_.stream(); stream != stream_) {
      check("cublasSetStream", set_stream_(handle_, stream));
      // Setting the stream resets the workspace.
      check("cublasSetWorkspace", set_workspace_(handle_, workspace_.get(), workspace_bytes));
      stream_ = stream;
    }
    if (product.dtype == float32) {
      run(in_float32_, product, a, b, result);
    } else {
      run(in_float64_, product, a, b, result);
    }
  }

 private:
  template <class T>
  using Gemm = int(Handle, int, int, int, int, int, const T*, const void*, int, long long, const void*, int,
                   long long, const T*, void*, int, long long, int);

  /// cuBLAS is column-major, so it sees each of our matrices transposed, and is asked for B' A'.
  template <class T>
  void run(Gemm<T>* gemm, const Product& product, const void* a, const void* b, void* result) const {
    const auto operation = [](const passes::BlasLayout& layout) { return layout.row_major ? 0 : 1; };
    const T one = 1;
    const T zero = 0;
    const int columns = as_int(product.columns);
    check("cuBLAS's matrix product",
          gemm(handle_, operation(product.b), operation(product.a), columns, as_int(product.rows),
               as_int(product.depth), &one, b, as_int(product.b.leading), product.b.batch_stride, a,
               as_int(product.a.leading), product.a.batch_stride, &zero, result, columns,
               product.rows * product.columns, as_int(product.batch)));
  }

  void check(std::string_view call, int status) const {
    if (status == 0) return;
    const std::string message = fmt::format("matmul: {} failed with {}.", call,
                                            library_.find<const char*(int)>("cublasGetStatusString")(status));
    constexpr int allocation_failed = 3;
    if (status == allocation_failed) throw MemoryError(message + " Free some of the device's memory.");
    throw Error(message);
  }

  const Gpu& gpu_;
  Library library_;
  int (*set_stream_)(Handle, Handle) = library_.find<int(Handle, Handle)>("cublasSetStream_v2");
  int (*set_workspace_)(Handle, void*, std::size_t) =
      library_.find<int(Handle, void*, std::size_t)>("cublasSetWorkspace_v2");
  Gemm<float>* in_float32_ = library_.find<Gemm<float>>("cublasSgemmStridedBatched");
  Gemm<double>* in_float64_ = library_.find<Gemm<double>>("cublasDgemmStridedBatched");
  std::shared_ptr<void> workspace_;
  std::mutex mutex_;
  Handle handle_ = nullptr;
  Handle stream_ = nullptr;
};

}  // namespace

void multiply(const Gpu& gpu, const Product& product, const void* a, const void* b, void* result) {
  const Gpu::Current current(gpu);
  with_room(gpu, [&] { one_for<Blas>(gpu).multiply(product, a, b, result); });
}

}  // namespace jacana::cuda
