/* A card's memory is address space of the host's, which no kernel ever touches. */
#include "null_gpu.h"
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CONTEXT_BYTES (64 * MIB)
#define LARGEST_COPY (64 << 10) /* larger ones are skipped, or they would fill the host's memory */

typedef struct Allocation { char *start; size_t bytes; int card; struct Allocation *next; } Allocation;
static Allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void publish(int card) {
    size_t bytes = CONTEXT_BYTES;
    for (Allocation *one = allocations; one; one = one->next)
        if (one->card == card) bytes += one->bytes;
    publish_use(card, bytes);
}

static size_t free_bytes(void) {
    publish(current_card);
    size_t total = settings.memory_mib * MIB, used = bytes_in_use(current_card);
    return used < total ? total - used : 0;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    START_RUNTIME();
    pthread_mutex_lock(&lock);
    *free = free_bytes(), *total = settings.memory_mib * MIB;
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **start, size_t bytes) {
    START_RUNTIME();
    pthread_mutex_lock(&lock);
    bool fits = bytes <= free_bytes();
    if (fits) {
        *start = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        Allocation *made = malloc(sizeof *made);
        *made = (Allocation){*start, bytes, current_card, allocations};
        allocations = made;
        publish(current_card);
    }
    pthread_mutex_unlock(&lock);
    return fits ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *start) {
    drain_queue();
    pthread_mutex_lock(&lock);
    Allocation **link = &allocations;
    while (*link && (*link)->start != start) link = &(*link)->next;
    Allocation *found = *link;
    if (found) {
        *link = found->next;
        munmap(start, found->bytes + 1);
        publish(found->card);
        free(found);
    }
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **start, size_t bytes) { *start = calloc(1, bytes + 1); return cudaSuccess; }
cudaError_t cudaHostAlloc(void **start, size_t bytes, unsigned flags) { return cudaMallocHost(start, bytes); }
cudaError_t cudaFreeHost(void *start) { free(start); return cudaSuccess; }

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    /* No kernel has computed what is read back, and stale bytes would differ from run to run.
     * Most bools ask whether all is well, so each is true. A length or an index is 0. */
    if (kind == cudaMemcpyDeviceToHost && bytes == sizeof(bool)) *(bool *)to = true;
    else if (kind == cudaMemcpyDeviceToHost && bytes == sizeof(int64_t)) *(int64_t *)to = 0;
    else if (bytes <= LARGEST_COPY) memmove(to, from, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    drain_queue();
    return cudaMemcpyAsync(to, from, bytes, kind, NULL);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered};
    pthread_mutex_lock(&lock);
    for (Allocation *one = allocations; one; one = one->next)
        if ((size_t)((char *)pointer - one->start) < one->bytes)
            *attributes = (struct cudaPointerAttributes){cudaMemoryTypeDevice, one->card, (void *)pointer};
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute which, CUdeviceptr pointer) {
    if (which == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) *(CUdeviceptr *)value = pointer;
    if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *(unsigned *)value = CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *which, void **values, CUdeviceptr pointer) {
    while (count--) cuPointerGetAttribute(values[count], which[count], pointer);
    return CUDA_SUCCESS;
}
