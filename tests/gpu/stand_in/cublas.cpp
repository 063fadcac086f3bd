// The stand-in for cuBLAS, a library of its own.
#include <cublas_v2.h>

#include <algorithm>
#include <cmath>

#include "tests/gpu/stand_in/driver.hpp"

namespace jacana::test_gpu {
namespace {

struct Library {
  Device* device;
  CUstream stream = nullptr;
};
using Libraries = Handles<cublasHandle_t, Library>;

cublasStatus_t blas_call(const char* name, const std::function<void()>& body) {
  switch (api_call(name, body)) {
    case CUDA_SUCCESS: return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE: return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_NOT_SUPPORTED: return CUBLAS_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_INVALID_HANDLE: return CUBLAS_STATUS_NOT_INITIALIZED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

Library& find_library(cublasHandle_t handle) {
  Library& library = Libraries::find(handle);
  if (library.device != &current_device())
    fail(CUDA_ERROR_INVALID_CONTEXT, "the handle is of another context");
  return library;
}

/// A batch of column-major matrices. `rows` and `columns` are those after the operation.
template <class T>
class Matrices {
 public:
  Matrices(char name, const T* data, cublasOperation_t operation, int rows, int columns, int leading,
           int64_t stride)
      : address_(reinterpret_cast<uint64_t>(data)), stride_(stride) {
    if (operation != CUBLAS_OP_N && operation != CUBLAS_OP_T && operation != CUBLAS_OP_C) {
      fail(CUDA_ERROR_INVALID_VALUE, "the operation on {} is {}", name, static_cast<int>(operation));
    }
    const bool transposed = operation != CUBLAS_OP_N;
    const int stored_rows = transposed ? columns : rows;
    if (rows < 0 || columns < 0 || leading < std::max(stored_rows, 1)) {
      fail(CUDA_ERROR_INVALID_VALUE, "{} is stored as {} by {} with the leading dimension {}", name,
           stored_rows, transposed ? rows : columns, leading);
    }
    row_step = transposed ? leading : 1;
    column_step = transposed ? 1 : leading;
    extent_ = rows == 0 || columns == 0 ? 0 : (rows - 1) * row_step + (columns - 1) * column_step + 1;
  }

  T* find(Memory& memory, int64_t index) const {
    if (extent_ == 0) return nullptr;
    const uint64_t start = address_ + index * stride_ * sizeof(T);
    if (start % sizeof(T) != 0) fail(CUDA_ERROR_MISALIGNED_ADDRESS, "a matrix starts at {:#x}", start);
    return reinterpret_cast<T*>(memory.require(start, extent_ * sizeof(T), CUDA_ERROR_ILLEGAL_ADDRESS));
  }

  int64_t row_step;
  int64_t column_step;

 private:
  uint64_t address_;
  int64_t stride_;
  int64_t extent_;
};

template <class T>
struct Product {
  int m, n, k, batches;
  T alpha, beta;
  Matrices<T> a, b, c;

  void run(Memory& memory) const {
    std::vector<T> packed(static_cast<size_t>(m) * k);
    std::vector<T> sums(m);
    for (int batch = 0; batch < batches; ++batch) {
      pack(a.find(memory, batch), packed.data());
      const T* right = b.find(memory, batch);
      T* result = c.find(memory, batch);
      for (int64_t column = 0; column < n; ++column) {
        std::fill(sums.begin(), sums.end(), T{0});
        for (int64_t inner = 0; inner < k && alpha != 0; ++inner) {
          accumulate(sums.data(), &packed[inner * m], right[inner * b.row_step + column * b.column_step]);
        }
        T* out = result + column * c.column_step;
        for (int row = 0; row < m; ++row) out[row] = alpha * sums[row] + (beta == 0 ? 0 : beta * out[row]);
      }
    }
  }

  void pack(const T* left, T* packed) const {
    for (int64_t inner = 0; inner < k; ++inner) {
      for (int64_t row = 0; row < m; ++row) *packed++ = left[row * a.row_step + inner * a.column_step];
    }
  }

  void accumulate(T* sums, const T* column, T factor) const {
#pragma omp simd
    for (int row = 0; row < m; ++row) sums[row] = std::fma(column[row], factor, sums[row]);
  }
};

template <class T>
T host_scalar(const T* pointer) {
  if (find_on_any_device(reinterpret_cast<uint64_t>(pointer), 1)) {
    fail(CUDA_ERROR_INVALID_VALUE, "alpha and beta must be on the host");
  }
  return required(pointer);
}

template <class T>
cublasStatus_t multiply(const char* name, cublasHandle_t handle, cublasOperation_t on_a,
                        cublasOperation_t on_b, int m, int n, int k, const T* alpha, const T* a, int lda,
                        int64_t stride_a, const T* b, int ldb, int64_t stride_b, const T* beta, T* c, int ldc,
                        int64_t stride_c, int batches) {
  return blas_call(name, [&] {
    Stream& stream = find_stream(find_library(handle).stream);
    const Product<T> product{m,
                             n,
                             k,
                             batches,
                             host_scalar(alpha),
                             host_scalar(beta),
                             {'A', a, on_a, m, k, lda, stride_a},
                             {'B', b, on_b, k, n, ldb, stride_b},
                             {'C', c, CUBLAS_OP_N, m, n, ldc, stride_c}};
    if (batches < 0) fail(CUDA_ERROR_INVALID_VALUE, "there are {} batches", batches);
    if (m == 0 || n == 0) return;
    if (batches > 1 && std::abs(stride_c) < m) fail(CUDA_ERROR_INVALID_VALUE, "the results overlap");
    stream.submit([product, &memory = stream.device.memory] { product.run(memory); });
  });
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return blas_call(__func__, [&] {
    refuse_unsafe_in_capture("allocating for a cuBLAS handle");
    required(handle) = Libraries::add({&current_device()});
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return blas_call(__func__, [&] {
    refuse_unsafe_in_capture("freeing a cuBLAS handle");
    find_library(handle).device->finish_all();
    Libraries::remove(handle);
  });
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return blas_call(__func__, [&] { find_library(handle).stream = stream; });
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t size) {
  return blas_call(__func__, [&] {
    Memory& memory = find_library(handle).device->memory;
    const auto address = reinterpret_cast<uint64_t>(workspace);
    if (address % 256 != 0) fail(CUDA_ERROR_INVALID_VALUE, "the workspace is not aligned to 256 bytes");
    if (size != 0) memory.require(address, size, CUDA_ERROR_INVALID_VALUE);
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas_call(__func__, [&] {
    find_library(handle);
    const int base = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (base != CUBLAS_DEFAULT_MATH && base != CUBLAS_PEDANTIC_MATH) {
      fail(CUDA_ERROR_NOT_SUPPORTED, "the stand-in computes in full precision only, not in mode {}", base);
    }
  });
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the handle or its context is missing or wrong";
    case CUBLAS_STATUS_INVALID_VALUE: return "an argument is invalid";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "the stand-in lacks this";
    default: return "the call failed";
  }
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k, const float* alpha,
                                         const float* a, int lda, long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int batches) {
  return multiply(__func__, handle, on_a, on_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c,
                  ldc, stride_c, batches);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k, const double* alpha,
                                         const double* a, int lda, long long stride_a, const double* b,
                                         int ldb, long long stride_b, const double* beta, double* c, int ldc,
                                         long long stride_c, int batches) {
  return multiply(__func__, handle, on_a, on_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c,
                  ldc, stride_c, batches);
}

}  // extern "C"
}  // namespace jacana::test_gpu
