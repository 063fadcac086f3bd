#include "tests/gpu/stand_in_tests/support.hpp"

#include <fmt/core.h>
#include <nvrtc.h>

namespace jacana::test_gpu {

Context::Context(int device) : device_(device) {
  CUcontext context = nullptr;
  REQUIRE(cuInit(0) == CUDA_SUCCESS);
  REQUIRE(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
  REQUIRE(cuCtxPushCurrent(context) == CUDA_SUCCESS);
}

Context::~Context() {
  cuCtxPopCurrent(nullptr);
  cuDevicePrimaryCtxReset(device_);
}

std::string compile_to_ptx(const std::string& source, std::vector<const char*> options) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> architectures(count);
  nvrtcGetSupportedArchs(architectures.data());
  const std::string architecture = fmt::format("--gpu-architecture=compute_{}", architectures.back());
  options.push_back(architecture.c_str());

  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const bool compiled =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) == NVRTC_SUCCESS;
  size_t size = 0;
  (compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &size);
  std::string text(size, 0);
  (compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text.data());
  nvrtcDestroyProgram(&program);
  if (!compiled) FAIL(text);
  return text;
}

CUfunction load_ptx(const std::string& ptx) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  REQUIRE(cuModuleLoadDataEx(&module, ptx.c_str(), 0, nullptr, nullptr) == CUDA_SUCCESS);
  REQUIRE(cuModuleGetFunction(&function, module, "k") == CUDA_SUCCESS);
  return function;
}

CUfunction make_kernel(const std::string& parameters, const std::string& body, const std::string& prelude) {
  return load_ptx(
      compile_to_ptx(fmt::format("{}\nextern \"C\" __global__ __launch_bounds__(256) void k({}) {{\n"
                                 "const int i = blockIdx.x * blockDim.x + threadIdx.x;\n{}\n}}",
                                 prelude, parameters, body)));
}

CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, std::vector<CUdeviceptr> arguments,
                CUstream stream) {
  std::vector<void*> pointers(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) pointers[index] = &arguments[index];
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, pointers.data(), nullptr);
}

CUresult run(CUfunction kernel, unsigned blocks, unsigned threads,
             const std::vector<CUdeviceptr>& arguments) {
  REQUIRE(launch(kernel, blocks, threads, arguments) == CUDA_SUCCESS);
  return cuCtxSynchronize();
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  REQUIRE(cuMemAlloc(&address, bytes) == CUDA_SUCCESS);
  return address;
}

CUstream make_stream(unsigned flags) {
  CUstream stream = nullptr;
  REQUIRE(cuStreamCreate(&stream, flags) == CUDA_SUCCESS);
  return stream;
}

}  // namespace jacana::test_gpu
