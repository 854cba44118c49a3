/* The queue of work, with its clock. A launch returns at once, and its kernel then takes
 * `kernel_us`. So a clock that does not wait for the queue reads too little.
 *
 * A process has one queue, for all its streams and cards. */
#include "null_gpu.h"
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <time.h>

enum { DEPTH = 1024 }; /* kernels, past which a launch waits */

struct CUevent_st { int64_t reached_ns; };
struct CUgraph_st { long kernels; };

static _Atomic int64_t busy_until_ns;
static cudaGraph_t capture; /* which launches go into, in place of the queue */
static cudaStream_t captured_stream;
static unsigned long long captures;

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t next_free_ns(void) {
    int64_t now = now_ns();
    return busy_until_ns > now ? busy_until_ns : now;
}

/* It spins, as CUDA does. */
static void wait_until(int64_t time_ns) { while (now_ns() < time_ns) {} }
void drain_queue(void) { wait_until(busy_until_ns); }

int launch_kernel(void) {
    if (capture) {
        capture->kernels++;
    } else {
        wait_until(busy_until_ns - DEPTH * 1000 * settings.kernel_us);
        int64_t launched_ns = now_ns(), start_ns = next_free_ns();
        busy_until_ns = start_ns + 1000 * settings.kernel_us;
        trace_kernel(launched_ns, start_ns, busy_until_ns);
    }
    return cudaSuccess;
}

/* Streams */

cudaError_t cudaDeviceSynchronize(void) {
    if (!settings.sync_is_broken) drain_queue();
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    write_log("stream sync");
    drain_queue();
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return now_ns() < busy_until_ns ? cudaErrorNotReady : cudaSuccess; }
cudaError_t cudaStreamCreate(cudaStream_t *stream) { *stream = malloc(1); return cudaSuccess; }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) { return cudaStreamCreate(stream); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) { return cudaStreamCreate(stream); }
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { *least = 0, *greatest = -3; return cudaSuccess; }

/* Events */

cudaError_t cudaEventCreate(cudaEvent_t *event) { *event = calloc(1, sizeof **event); return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return cudaEventCreate(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { free(event); return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { event->reached_ns = next_free_ns(); return cudaSuccess; }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) { return cudaEventRecord(event, stream); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { wait_until(event->reached_ns); return cudaSuccess; }

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return now_ns() < event->reached_ns && !settings.sync_is_broken ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    *ms = (end->reached_ns - start->reached_ns) / 1e6 * settings.event_clock_percent / 100;
    return cudaEventQuery(end);
}

/* Graphs */

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    write_log("capture");
    capture = calloc(1, sizeof *capture), captured_stream = stream, captures++;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = capture, capture = NULL;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = capture && stream == captured_stream ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return (CUresult)cudaStreamIsCapturing(stream, (enum cudaStreamCaptureStatus *)status);
}

cudaError_t cudaStreamGetCaptureInfo(
    cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
    const cudaGraphNode_t **dependencies, const cudaGraphEdgeData **edges, size_t *dependency_count
) {
    if (id) *id = captures;
    if (graph) *graph = capture;
    if (dependency_count) *dependency_count = 0;
    return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    *count = nodes ? 0 : graph->kernels;
    return cudaSuccess;
}

/* Graphs are never freed, so one can be its own executable. */
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
    *executable = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    write_log("replay");
    for (long left = ((cudaGraph_t)executable)->kernels; left; left--) launch_kernel();
    return cudaSuccess;
}
