// Streams, events and graphs.
#include <utility>

#include "tests/gpu/stand_in/driver.hpp"

namespace jacana::test_gpu {
namespace {

struct Event {
  Device* device;
  std::optional<Milestone> milestone;
};

struct DeviceGraph {
  Device* device;
  std::shared_ptr<const Graph> work;
};

using Streams = Handles<CUstream, std::shared_ptr<Stream>>;
using Events = Handles<CUevent, Event>;
using Graphs = Handles<CUgraph, DeviceGraph>;
using Executables = Handles<CUgraphExec, DeviceGraph>;

Stream& per_thread_stream(Device& device) {
  static auto& streams = *new std::map<std::pair<uintptr_t, Device*>, std::shared_ptr<Stream>>;
  thread_local const uintptr_t thread = new_handle();
  std::shared_ptr<Stream>& stream = streams[{thread, &device}];
  if (!stream) stream = device.add_stream(true);
  return *stream;
}

}  // namespace

Stream& find_stream(CUstream handle) {
  Device& device = current_device();
  if (!handle || handle == CU_STREAM_LEGACY) return *device.legacy;
  if (handle == CU_STREAM_PER_THREAD) return per_thread_stream(device);
  Stream& stream = *Streams::find(handle);
  if (&stream.device != &device) fail(CUDA_ERROR_INVALID_CONTEXT, "the stream is not of the current context");
  return stream;
}

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return api_call(__func__, [&] {
    if (flags > CU_STREAM_NON_BLOCKING) fail(CUDA_ERROR_INVALID_VALUE, "unknown flags {:#x}", flags);
    required(stream) = Streams::add(current_device().add_stream(flags == CU_STREAM_DEFAULT));
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return api_call(__func__, [&] {
    Streams::find(stream)->capture.reset();
    Streams::remove(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return api_call(__func__, [&] { find_stream(stream).synchronize(); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  return api_call(__func__, [&] {
    if (flags != 0) fail(CUDA_ERROR_INVALID_VALUE, "unknown flags {:#x}", flags);
    Stream& stream = find_stream(handle);
    const std::optional<Milestone>& milestone = Events::find(event).milestone;
    if (!milestone) return;
    stream.refuse_in_capture("waiting for work outside it", CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    stream.submit([] {}, {*milestone});
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return api_call(__func__, [&] {
    if (flags > (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) {
      fail(CUDA_ERROR_INVALID_VALUE, "unknown flags {:#x}", flags);
    }
    required(event) = Events::add({&current_device()});
  });
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
  return api_call(__func__, [&] {
    Stream& stream = find_stream(stream_handle);
    Event& event = Events::find(event_handle);
    if (event.device != &stream.device) fail(CUDA_ERROR_INVALID_HANDLE, "the event is of another context");
    stream.refuse_in_capture("in the stand-in, recording an event", CUDA_ERROR_NOT_SUPPORTED);
    event.milestone = stream.mark();
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return api_call(__func__, [&] {
    const Event& event = Events::find(handle);
    refuse_unsafe_in_capture("waiting for an event");
    if (event.milestone) event.milestone->stream->finish(event.milestone->count);
    event.device->check_health();
  });
}

CUresult cuEventDestroy(CUevent event) {
  return api_call(__func__, [&] { Events::remove(event); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return api_call(__func__, [&] {
    Stream& stream = find_stream(handle);
    if (&stream == stream.device.legacy.get()) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    }
    if (stream.capture) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    stream.capture = Capture{mode, std::this_thread::get_id()};
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return api_call(__func__, [&] {
    Stream& stream = find_stream(handle);
    required(graph) = nullptr;
    if (!stream.capture) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    Capture capture = *std::exchange(stream.capture, std::nullopt);
    if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != std::this_thread::get_id()) {
      fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    }
    if (capture.invalidated) fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed earlier");
    *graph = Graphs::add({&stream.device, std::make_shared<Graph>(std::move(capture.graph))});
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return api_call(__func__, [&] {
    current_device();
    if (flags != 0) fail(CUDA_ERROR_NOT_SUPPORTED, "the stand-in lacks the flags {:#x}", flags);
    required(executable) = Executables::add(Graphs::find(graph));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return api_call(__func__, [&] {
    Stream& stream = find_stream(handle);
    const DeviceGraph& graph = Executables::find(executable);
    if (graph.device != &stream.device) fail(CUDA_ERROR_INVALID_CONTEXT, "the graph is of another context");
    stream.refuse_in_capture("launching a graph");
    stream.submit([work = graph.work] {
      for (const Work& step : *work) step();
    });
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return api_call(__func__, [&] { Executables::remove(executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return api_call(__func__, [&] { Graphs::remove(graph); });
}

}  // extern "C"
}  // namespace jacana::test_gpu
