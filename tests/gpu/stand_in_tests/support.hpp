#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "tests/support/catch.hpp"

extern "C" long long jacana_test_gpu_count(const char* name);

namespace jacana::test_gpu {

/// Makes a device's context current, and resets it afterwards so that a fault ends with the test.
class Context {
 public:
  explicit Context(int device = 0);
  ~Context();
  Context(const Context&) = delete;

 private:
  int device_;
};

/// By NVRTC for its newest architecture, with the product's options and any others.
std::string compile_to_ptx(const std::string& source, std::vector<const char*> options = {"--fmad=false"});

/// The entry `k` of PTX.
CUfunction load_ptx(const std::string& ptx);
/// A kernel with these parameters and this body, in which `i` is the thread's index in the grid.
CUfunction make_kernel(const std::string& parameters, const std::string& body,
                       const std::string& prelude = "");

CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, std::vector<CUdeviceptr> arguments,
                CUstream stream = nullptr);
/// Launches, and gives what waiting for the kernel returns.
CUresult run(CUfunction kernel, unsigned blocks, unsigned threads, const std::vector<CUdeviceptr>& arguments);

CUdeviceptr allocate(size_t bytes);
CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING);

template <class T>
CUdeviceptr upload(const std::vector<T>& values) {
  const CUdeviceptr address = allocate(values.size() * sizeof(T));
  REQUIRE(cuMemcpyHtoDAsync(address, values.data(), values.size() * sizeof(T), nullptr) == CUDA_SUCCESS);
  REQUIRE(cuStreamSynchronize(nullptr) == CUDA_SUCCESS);
  return address;
}

template <class T>
std::vector<T> download(CUdeviceptr address, size_t count, CUstream stream = nullptr) {
  std::vector<T> values(count);
  REQUIRE(cuMemcpyDtoHAsync(values.data(), address, count * sizeof(T), stream) == CUDA_SUCCESS);
  return values;
}

}  // namespace jacana::test_gpu
