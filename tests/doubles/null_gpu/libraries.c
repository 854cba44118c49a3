/* The questions to cuBLAS and cuDNN that need an answer. Every algorithm needs no workspace.
 *
 * The arguments that are not used have no names, and the real headers are left out for that. */
#include "null_gpu.h"
#include <stdlib.h>
#include <string.h>

#define MAKES_A_HANDLE(name) int name(void **handle) { *handle = malloc(1); return 0; }
MAKES_A_HANDLE(cublasCreate_v2)
MAKES_A_HANDLE(cudnnCreate)

int cublasGetMathMode(void *, int *mode) { *mode = 0; return 0; }
int cublasGetPointerMode_v2(void *, int *mode) { *mode = 0; return 0; }

int cublasLtMatmulAlgoGetHeuristic(void *, void *, void *, void *, void *, void *, void *, int, void *result, int *count) {
    enum { RESULT_BYTES = 96 };
    memset(result, 0, RESULT_BYTES);
    *count = 1;
    return 0;
}

typedef struct { int algorithm, status; float ms; size_t workspace; int is_deterministic, math, reserved[3]; } Choice;
enum { FMA_MATH = 3 };

#define CONVOLUTION(pass) \
    int cudnnGetConvolution##pass##Algorithm_v7(void *, void *, void *, void *, void *, int, int *count, Choice *best) { \
        *count = 1, *best = (Choice){.is_deterministic = true, .math = FMA_MATH}; \
        return 0; \
    } \
    int cudnnGetConvolution##pass##WorkspaceSize(void *, void *, void *, void *, void *, int, size_t *bytes) { \
        *bytes = 0; \
        return 0; \
    }
CONVOLUTION(Forward)
CONVOLUTION(BackwardData)
CONVOLUTION(BackwardFilter)

#define BATCH_NORM(name, ...) \
    int cudnnGetBatchNormalization##name(void *, int, int, __VA_ARGS__, size_t *bytes) { *bytes = 0; return 0; }
BATCH_NORM(ForwardTrainingExWorkspaceSize, void *, void *, void *, void *, void *)
BATCH_NORM(BackwardExWorkspaceSize, void *, void *, void *, void *, void *, void *, void *)
BATCH_NORM(TrainingExReserveSpaceSize, void *, void *)
