/* CUPTI, from which torch's profiler learns when each kernel was launched, and when it ran. */
#include "null_gpu.h"
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

typedef union { CUpti_Activity any; CUpti_ActivityAPI launch; CUpti_ActivityKernel10 kernel; } Record;

static CUpti_BuffersCallbackRequestFunc ask_for_buffer;
static CUpti_BuffersCallbackCompleteFunc hand_back_buffer;
static uint8_t *buffer;
static size_t buffer_bytes, filled_bytes;
static bool is_tracing;
static CUpti_TimestampCallbackFunc read_ticks;
static double ticks_per_ns;

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
    ask_for_buffer = request, hand_back_buffer = complete;
    return CUPTI_SUCCESS;
}

/* Records are on the profiler's own clock, whose rate it does not tell. */
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    if (read_ticks) return CUPTI_SUCCESS;
    read_ticks = clock;
    uint64_t ticks = read_ticks();
    int64_t start_ns = now_ns();
    usleep(100000);
    ticks_per_ns = (double)(read_ticks() - ticks) / (now_ns() - start_ns);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (settings.profiler_is_refused) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    is_tracing |= kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    is_tracing &= kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    if (buffer) hand_back_buffer(NULL, 0, buffer, buffer_bytes, filled_bytes);
    buffer = NULL, buffer_bytes = filled_bytes = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t bytes, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(Record) : records;
    if (next >= records + bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    *dropped = 0;
    return CUPTI_SUCCESS;
}

static Record *new_record(void) {
    if (filled_bytes + sizeof(Record) > buffer_bytes) {
        size_t most_records;
        cuptiActivityFlushAll(0);
        ask_for_buffer(&buffer, &buffer_bytes, &most_records);
    }
    filled_bytes += sizeof(Record);
    return (Record *)(buffer + filled_bytes) - 1;
}

void trace_kernel(int64_t launched_ns, int64_t start_ns, int64_t end_ns) {
    static uint32_t launches;
    if (!is_tracing) return;
    launches++;
    uint64_t launched = read_ticks();
    new_record()->launch = (CUpti_ActivityAPI){
        .kind = CUPTI_ACTIVITY_KIND_RUNTIME,
        .cbid = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
        .start = launched,
        .end = read_ticks(),
        .processId = getpid(),
        .threadId = (uint32_t)pthread_self(),
        .correlationId = launches,
    };
    new_record()->kernel = (CUpti_ActivityKernel10){
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        .name = "null_kernel",
        .start = launched + (uint64_t)((start_ns - launched_ns) * ticks_per_ns),
        .end = launched + (uint64_t)((end_ns - launched_ns) * ticks_per_ns),
        .deviceId = current_card,
        .gridX = 1, .gridY = 1, .gridZ = 1, .blockX = 1, .blockY = 1, .blockZ = 1,
        .correlationId = launches,
    };
}

CUptiResult cuptiGetVersion(uint32_t *version) { *version = CUPTI_API_VERSION; return CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult result, const char **text) { *text = "null GPU error"; return CUPTI_SUCCESS; }

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    *name = "cudaLaunchKernel";
    return CUPTI_SUCCESS;
}
