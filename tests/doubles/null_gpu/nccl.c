/* NCCL. One float is really added up, which is how ranks wait for each other and agree to stop.
 * For all else, each rank takes the others to hold what it holds. */
#include "null_gpu.h"
#include <fcntl.h>
/* The headers of these types are not needed, and some releases ship only a part of them. */
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
#define __CUDA_FP8_H__
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RANKS = 8 };
/* A rank is at most one meeting ahead, so two rows of values are enough. */
typedef struct { _Atomic long arrivals; float values[2][MOST_RANKS]; } Table;
struct ncclComm { int rank, ranks; long meetings; Table *table; };

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    snprintf(id->internal, sizeof id->internal, "ranks-%ld", (long)now_ns());
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config) {
    char text[4096];
    snprintf(text, sizeof text, "rank %d on card %d", rank, current_card);
    write_log(text);
    snprintf(text, sizeof text, "%s/%s", getenv("NULL_GPU"), id.internal);
    int file = open(text, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof(Table))) return ncclSystemError;
    *made = malloc(sizeof **made);
    **made = (struct ncclComm){rank, ranks, 0, mmap(NULL, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)};
    close(file);
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t group, ncclResult_t *error) { return *error = ncclSuccess; }
ncclResult_t ncclCommCount(ncclComm_t group, int *ranks) { *ranks = group->ranks; return ncclSuccess; }
ncclResult_t ncclCommUserRank(ncclComm_t group, int *rank) { *rank = group->rank; return ncclSuccess; }

static float sum_over_ranks(ncclComm_t group, float own) {
    float *values = group->table->values[group->meetings++ % 2], sum = 0;
    values[group->rank] = own;
    group->table->arrivals++;
    while (group->table->arrivals < group->meetings * group->ranks) usleep(20);
    for (int rank = 0; rank < group->ranks; rank++) sum += values[rank];
    return sum;
}

ncclResult_t ncclAllReduce(
    const void *own, void *result, size_t count, ncclDataType_t type, ncclRedOp_t how, ncclComm_t group, cudaStream_t stream
) {
    if (count == 1 && type == ncclFloat32) *(float *)result = sum_over_ranks(group, *(float *)own);
    return launch_kernel();
}

static size_t width(ncclDataType_t type) {
    switch (type) {
    case ncclInt64: case ncclUint64: case ncclFloat64: return 8;
    case ncclInt32: case ncclUint32: case ncclFloat32: return 4;
    case ncclFloat16: case ncclBfloat16: return 2;
    default: return 1;
    }
}

ncclResult_t ncclAllGather(
    const void *own, void *result, size_t count, ncclDataType_t type, ncclComm_t group, cudaStream_t stream
) {
    size_t bytes = count * width(type);
    for (int rank = 0; rank < group->ranks; rank++)
        cudaMemcpyAsync((char *)result + rank * bytes, own, bytes, cudaMemcpyDeviceToDevice, stream);
    return launch_kernel();
}

/* Newer names, whose last argument is of no use here. */
__asm__(".globl ncclAllReduceConfig, ncclAllGatherConfig\n"
        ".set ncclAllReduceConfig, ncclAllReduce\n"
        ".set ncclAllGatherConfig, ncclAllGather");
