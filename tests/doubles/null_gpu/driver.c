/* Starting CUDA, and what a card says of itself. The sizes are those of a data-centre card. */
#include "null_gpu.h"
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { PROCESSORS = 132, BLOCK_THREADS = 1024, SHARED_BYTES = 48 << 10, MOST_SHARED = 227 << 10 };

Settings settings;
__thread int current_card;
static enum { FRESH, STARTED, FORKED_TOO_LATE } state;
static void *const SOME_HANDLE = &state;

/* As with a real driver, a child that is forked after the start can never use CUDA. */
static void after_fork(void) { if (state == STARTED) state = FORKED_TOO_LATE; }
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

CUresult cuInit(unsigned flags) {
    if (state == FRESH) {
        settings = read_settings();
        state = STARTED;
    }
    if (state == FORKED_TOO_LATE) return CUDA_ERROR_NOT_INITIALIZED;
    return settings.cards ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

int start_runtime(void) {
    CUresult error = cuInit(0); /* the runtime has the same numbers for these errors */
    if (error) return error;
    bool is_too_old = settings.driver_version / 1000 < CUDART_VERSION / 1000;
    return is_too_old ? cudaErrorInsufficientDriver : cudaSuccess;
}

CUresult cuDriverGetVersion(int *version) { *version = read_settings().driver_version; return CUDA_SUCCESS; }
cudaError_t cudaDriverGetVersion(int *version) { return (cudaError_t)cuDriverGetVersion(version); }
cudaError_t cudaRuntimeGetVersion(int *version) { *version = CUDART_VERSION; return cudaSuccess; }
CUresult cuGetErrorString(CUresult error, const char **text) { *text = "null GPU error"; return CUDA_SUCCESS; }

/* Choosing a card */

CUresult cuDeviceGetCount(int *count) {
    *count = settings.cards;
    return state == STARTED ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *card, int index) {
    *card = index;
    return index < settings.cards ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

cudaError_t cudaGetDeviceCount(int *count) { *count = 0; START_RUNTIME(); *count = settings.cards; return cudaSuccess; }
cudaError_t cudaGetDevice(int *card) { START_RUNTIME(); *card = current_card; return cudaSuccess; }
cudaError_t cudaSetDevice(int card) { START_RUNTIME(); current_card = card; return cudaSuccess; }
CUresult cuCtxGetDevice(CUdevice *card) { *card = current_card; return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = SOME_HANDLE; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice card) { return cuCtxGetCurrent(context); }

CUresult cuDevicePrimaryCtxGetState(CUdevice card, unsigned *flags, int *is_active) {
    *flags = 0, *is_active = true;
    return CUDA_SUCCESS;
}

/* Describing it */

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice card) {
    *uuid = (CUuuid){0};
    memset(uuid->bytes, uuid_byte(card), 4);
    return CUDA_SUCCESS;
}

static int attribute(CUdevice_attribute which) {
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return settings.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return settings.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return PROCESSORS;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return BLOCK_THREADS;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2 * BLOCK_THREADS;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return UINT16_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 1 << 16;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return SHARED_BYTES;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return MOST_SHARED;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1500000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 4096;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 32 * MIB;
    default: return 0;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice card) {
    *value = attribute(which);
    return CUDA_SUCCESS;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int card) {
    START_RUNTIME();
    *value = attribute((CUdevice_attribute)which);
    return cudaSuccess;
}

#define OF(name) attribute(CU_DEVICE_ATTRIBUTE_##name)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int card) {
    START_RUNTIME();
    *properties = (struct cudaDeviceProp){
        .name = CARD_NAME,
        .totalGlobalMem = settings.memory_mib * MIB,
        .major = OF(COMPUTE_CAPABILITY_MAJOR),
        .minor = OF(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = PROCESSORS,
        .warpSize = OF(WARP_SIZE),
        .maxBlocksPerMultiProcessor = OF(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsPerBlock = BLOCK_THREADS,
        .maxThreadsPerMultiProcessor = OF(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {BLOCK_THREADS, BLOCK_THREADS, 64},
        .maxGridSize = {OF(MAX_GRID_DIM_X), OF(MAX_GRID_DIM_Y), OF(MAX_GRID_DIM_Z)},
        .regsPerBlock = OF(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = OF(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .sharedMemPerBlock = SHARED_BYTES,
        .sharedMemPerBlockOptin = MOST_SHARED,
        .sharedMemPerMultiprocessor = MOST_SHARED,
        .memoryBusWidth = OF(GLOBAL_MEMORY_BUS_WIDTH),
        .l2CacheSize = OF(L2_CACHE_SIZE),
    };
    return (cudaError_t)cuDeviceGetUuid(&properties->uuid, card);
}

/* Loading kernels, which are never looked at */

void **__cudaRegisterFatBinary(void *binary) { static void *handle; return &handle; }
CUresult cuModuleLoad(CUmodule *module, const char *path) { *module = SOME_HANDLE; return CUDA_SUCCESS; }
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return cuModuleLoad(module, ""); }

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = SOME_HANDLE;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction kernel) {
    *value = which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? BLOCK_THREADS
           : which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 32 : 0;
    return CUDA_SUCCESS;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    *attributes = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = BLOCK_THREADS,
        .maxDynamicSharedSizeBytes = MOST_SHARED,
        .numRegs = 32,
        .ptxVersion = settings.capability,
        .binaryVersion = settings.capability,
    };
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads, size_t shared) {
    *blocks = 1;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *kernel, int threads, size_t shared, unsigned flags
) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}

static CUresult succeed(void) { return CUDA_SUCCESS; }

cudaError_t cudaGetDriverEntryPointByVersion(
    const char *name, void **function, unsigned version, unsigned long long flags,
    enum cudaDriverEntryPointQueryResult *status
) {
    START_RUNTIME();
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name) ?: succeed;
    if (status) *status = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}
