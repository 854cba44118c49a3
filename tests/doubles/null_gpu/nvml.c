/* libnvidia-ml.so.1. It reads the settings at each call, as one process asks throughout a test run. */
#include "null_gpu.h"
#include <stdio.h>
#include <string.h>
#include <time.h>

typedef unsigned long long u64;
enum { OK = 0, UNSUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, TOO_SMALL = 7, NO_DRIVER = 9 };
enum { IDLE = 0x1, POWER_CAP = 0x4, HEAT = 0x20 };
enum { MILLIWATTS = 250000, HOST_PID_SHIFT = 5000000 };

typedef struct { u64 total, free, used; } Memory;
typedef struct { unsigned pid; u64 used; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned gpu, memory; } Rates;
typedef intptr_t Card; /* its index, plus one */

#define ANSWER(target, ...) return read_settings().hides_readings ? UNSUPPORTED : (*target = __VA_ARGS__, OK)

int nvmlInit_v2(void) { return read_settings().no_driver ? NO_DRIVER : OK; }
int nvmlInit(void) { return nvmlInit_v2(); }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return "null GPU error"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "null"); return OK; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { *version = read_settings().driver_version; return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = read_settings().cards; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card *card) { *card = index + 1; return OK; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, Card *card) { *card = 1; return OK; }
int nvmlDeviceGetName(Card card, char *text, unsigned size) { snprintf(text, size, CARD_NAME); return OK; }

int nvmlDeviceGetUUID(Card card, char *text, unsigned size) {
    snprintf(text, size, "GPU-%08x-0000-0000-0000-000000000000", 0x01010101u * uuid_byte(card - 1));
    return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Card *card) {
    char own[64];
    for (*card = read_settings().cards; *card; --*card)
        if (nvmlDeviceGetUUID(*card, own, sizeof own) == OK && !strcmp(own, uuid)) return OK;
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Card card, Memory *memory) {
    u64 total = read_settings().memory_mib * MIB, used = bytes_in_use(card - 1);
    ANSWER(memory, (Memory){total, total - used, used});
}

int nvmlDeviceGetUtilizationRates(Card card, Rates *rates) { ANSWER(rates, (Rates){bytes_in_use(card - 1) ? 97 : 0}); }
int nvmlDeviceGetPowerUsage(Card card, unsigned *milliwatts) { ANSWER(milliwatts, MILLIWATTS); }
int nvmlDeviceGetClockInfo(Card card, int clock, unsigned *mhz) { ANSWER(mhz, 1500); }

/* Only the older name, and it always answers. */
int nvmlDeviceGetTemperature(Card card, int sensor, unsigned *celsius) { *celsius = 71; return OK; }

int nvmlDeviceGetTotalEnergyConsumption(Card card, u64 *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ANSWER(millijoules, (now.tv_sec + now.tv_nsec / 1e9) * MILLIWATTS);
}

/* torch wants these names to exist. */
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return UNSUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return UNSUPPORTED; }
int nvmlDeviceGetGpuFabricInfoV(void) { return UNSUPPORTED; }

/* Its allocator asks this when it runs out of memory. A MIG instance refuses. */
int nvmlDeviceGetComputeRunningProcesses(Card card, unsigned *count, void *processes) {
    *count = 0;
    return read_settings().is_mig ? NO_PERMISSION : OK;
}

#ifdef OLD_NAMES
int nvmlDeviceGetCurrentClocksThrottleReasons(Card card, u64 *reasons) { ANSWER(reasons, POWER_CAP); }
#else
int nvmlDeviceGetCurrentClocksEventReasons(Card card, u64 *reasons) {
    ANSWER(reasons, read_settings().is_hot ? IDLE | HEAT : IDLE);
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card card, unsigned *count, Process *processes) {
    Settings now = read_settings();
    if (now.hides_readings) return UNSUPPORTED;
    if (now.is_mig) return NO_PERMISSION;
    Tenant tenants[MOST_TENANTS];
    unsigned room = processes ? *count : 0;
    if ((*count = read_tenants(card - 1, tenants)) > room) return TOO_SMALL;
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (Process){
            .pid = tenants[i].pid + (now.in_container ? HOST_PID_SHIFT : 0),
            .used = now.hides_sizes ? ~0ULL : tenants[i].bytes * now.nvml_percent / 100,
        };
    return OK;
}
#endif
