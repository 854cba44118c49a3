/* A stand-in for libcuda.so.1 with one card. CUDA_DOUBLE_STARTED makes it start out initialised. */
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NOT_INITIALIZED = 3, INVALID_DEVICE = 101 };
static int started;

int cuInit(unsigned flags) { started = 1; return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return index ? INVALID_DEVICE : OK; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, 0xbb, 16); return OK; }

int cuDeviceGetCount(int *count) {
    *count = 1;
    return started || getenv("CUDA_DOUBLE_STARTED") ? OK : NOT_INITIALIZED;
}
