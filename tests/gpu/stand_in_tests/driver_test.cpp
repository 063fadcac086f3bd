#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/gpu/stand_in_tests/support.hpp"

namespace jacana::test_gpu {
namespace {

/// The status of a child process that exits with what the function returns.
template <class Function>
int in_child(Function function) {
  const pid_t child = fork();
  if (child == 0) _exit(function());
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

/// Empty if the PTX loads.
std::string refusal(const std::string& ptx) {
  char log[256] = "stale";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  CUmodule module = nullptr;
  const CUresult result = cuModuleLoadDataEx(&module, ptx.c_str(), 2, options, values);
  CHECK(result == (log[0] == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX));
  return log;
}

bool contains(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_CASE("nothing works before cuInit, which reads the settings", "[.start]") {
  int count = 0;
  CHECK(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
  setenv("JACANA_TEST_GPU_DEVICES", "0", 1);
  CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
  setenv("JACANA_TEST_GPU_DEVICES", "3", 1);
  setenv("JACANA_TEST_GPU_MEMORY", "1000", 1);
  const Context context(2);
  CUdevice device = 0;
  CHECK(cuDeviceGet(&device, 3) == CUDA_ERROR_INVALID_DEVICE);

  CUdeviceptr address = allocate(600);
  CHECK(cuMemAlloc(&address, 401) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemFree(address) == CUDA_SUCCESS);
  CHECK(cuMemFree(address) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemAlloc(&address, 1000) == CUDA_SUCCESS);
}

TEST_CASE("a forked child cannot use the driver, nor host code the device's memory", "[stand-in]") {
  const Context context;
  const int forked = in_child([] { return cuCtxSynchronize(); });
  CHECK(WEXITSTATUS(forked) == CUDA_ERROR_NOT_INITIALIZED);

  const CUdeviceptr address = upload<int>({1});
  const int touched = in_child([&] {
    std::signal(SIGSEGV, [](int) { _exit(42); });
    return *reinterpret_cast<volatile int*>(address);
  });
  CHECK(WEXITSTATUS(touched) == 42);
}

TEST_CASE("calls need the right context on their own thread", "[stand-in]") {
  const Context first(0);
  const CUfunction kernel = make_kernel("int* y", "y[i] = 1;");
  const CUdeviceptr y = allocate(4);
  CUstream stream = make_stream();
  CUresult elsewhere = CUDA_SUCCESS;
  std::thread([&] { elsewhere = cuCtxSynchronize(); }).join();
  CHECK(elsewhere == CUDA_ERROR_INVALID_CONTEXT);
  {
    const Context second(1);
    CHECK(launch(kernel, 1, 1, {y}) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuStreamSynchronize(stream) == CUDA_ERROR_INVALID_CONTEXT);
    CHECK(run(make_kernel("int* y", "y[i] = 1;"), 1, 1, {y}) == CUDA_ERROR_ILLEGAL_ADDRESS);
  }
  CHECK(run(kernel, 1, 1, {y}) == CUDA_SUCCESS);
}

TEST_CASE("a fault shows when the host waits, and stays", "[stand-in]") {
  const Context context;
  CUdeviceptr y = allocate(4);
  REQUIRE(cuMemFree(y) == CUDA_SUCCESS);
  CHECK(launch(make_kernel("int* y", "y[i] = 1;"), 1, 1, {y}) == CUDA_SUCCESS);
  CHECK(cuStreamSynchronize(nullptr) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(cuMemAlloc(&y, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
  const char* name = nullptr;
  REQUIRE(cuGetErrorName(cuCtxSynchronize(), &name) == CUDA_SUCCESS);
  CHECK(std::string(name) == "CUDA_ERROR_ILLEGAL_ADDRESS");
}

TEST_CASE("bad launches and copies are refused and do no harm", "[stand-in]") {
  const Context context;
  const CUfunction kernel = make_kernel("int* y", "if (!i) *y = 1;");
  const CUdeviceptr y = allocate(8);
  CHECK(launch(kernel, 0, 1, {y}) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(kernel, 1U << 31, 1, {y}) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(kernel, 1, 0, {y}) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(kernel, 1, 257, {y}) == CUDA_ERROR_INVALID_VALUE);
  CHECK(launch(kernel, 1, 1, {}) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemsetD8Async(y + 1, 0, 8, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemcpyDtoDAsync(y, y + 1, 4, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemcpyDtoHAsync(reinterpret_cast<void*>(y), y, 4, nullptr) == CUDA_ERROR_INVALID_VALUE);
  CHECK(run(kernel, 1, 256, {y}) == CUDA_SUCCESS);
  CHECK(download<int>(y, 2) == std::vector{1, -1});
}

TEST_CASE("inexact and unknown instructions are refused with their line", "[stand-in]") {
  const Context context;
  const std::string source = R"(extern "C" __global__ void k(float* x) { x[0] = x[1] * x[2] / x[3]; })";
  const std::string exact = compile_to_ptx(source);
  CHECK(refusal(exact).empty());
  CHECK(contains(refusal(compile_to_ptx(source, {"--fmad=false", "--ftz=true"})), "mul.rn.ftz.f32 \t%"));
  CHECK(contains(refusal(compile_to_ptx(source, {"--fmad=false", "--prec-div=false"})), "div.full.f32"));
  CHECK(contains(refusal(compile_to_ptx(source, {"--fmad=true"})), "mul.f32"));
  for (const char* wrong : {"div.approx", "dvi.rn", "div.rn.odd"}) {
    CHECK(contains(refusal(std::string(exact).replace(exact.find("div.rn"), 6, wrong)), wrong));
  }
  CHECK(contains(refusal(exact.substr(0, exact.find("ret;"))), "ends early"));
  CUmodule module = nullptr;
  CHECK(cuModuleLoadDataEx(&module, "\177ELF", 0, nullptr, nullptr) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST_CASE("threads may call the driver at once", "[stand-in]") {
  const Context context;
  CUcontext handle = nullptr;
  REQUIRE(cuCtxGetCurrent(&handle) == CUDA_SUCCESS);
  const CUfunction kernel = make_kernel("int* y", "atomicAdd(y, 1);");
  const CUdeviceptr y = upload<int>({0});
  const long long before = jacana_test_gpu_count("cuLaunchKernel");
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      cuCtxPushCurrent(handle);
      for (int repeat = 0; repeat < 1500; ++repeat) launch(kernel, 1, 2, {y}, CU_STREAM_PER_THREAD);
    });
  }
  threads.clear();
  CHECK(download<int>(y, 1)[0] == 12000);
  CHECK(jacana_test_gpu_count("cuLaunchKernel") - before == 6000);
}

}  // namespace
}  // namespace jacana::test_gpu
