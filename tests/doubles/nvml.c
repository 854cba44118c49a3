/* A stand-in for libnvidia-ml.so.1 with two cards. NVML_DOUBLE names a scenario, and
 * NVML_DOUBLE_PID a file with the pid that runs on the second card. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef unsigned long long u64;
enum { OK = 0, UNSUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NO_DRIVER = 9 };
#define GIB (1ULL << 30)

typedef struct { const char *name, *uuid; u64 total, used; unsigned busy, milliwatts, celsius; } Card;
typedef struct { u64 total, free, used; } Memory;
typedef struct { unsigned pid; u64 used; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned gpu, memory; } Rates;

static Card cards[] = {
    {"First Card", "GPU-aaaaaaaa-0000-0000-0000-000000000000", 24 * GIB, 1 * GIB, 0, 30000, 35},
    {"Second Card", "GPU-bbbbbbbb-0000-0000-0000-000000000000", 80 * GIB, 9 * GIB, 97, 250000, 71},
};

static int is(const char *scenario) {
    const char *chosen = getenv("NVML_DOUBLE");
    return chosen && strstr(chosen, scenario);
}

static unsigned worker_pid(void) {
    unsigned pid = 0;
    const char *path = getenv("NVML_DOUBLE_PID");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (file) {
        if (fscanf(file, "%u", &pid) != 1) pid = 0;
        fclose(file);
    }
    return pid;
}

#define ANSWER(target, value) if (is("unsupported")) return UNSUPPORTED; *target = value; return OK

int nvmlInitWithFlags(unsigned flags) { return is("no-driver") ? NO_DRIVER : OK; }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return "error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { snprintf(out, size, "999.1"); return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card **card) { *card = cards + index; return OK; }
int nvmlDeviceGetName(Card *card, char *out, unsigned size) { snprintf(out, size, "%s", card->name); return OK; }
int nvmlDeviceGetUUID(Card *card, char *out, unsigned size) { snprintf(out, size, "%s", card->uuid); return OK; }

int nvmlDeviceGetHandleByUUID(const char *uuid, Card **card) {
    for (*card = cards; *card < cards + 2; ++*card)
        if (!strcmp((*card)->uuid, uuid)) return OK;
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Card *card, Memory *memory) {
    ANSWER(memory, ((Memory){card->total, card->total - card->used, card->used}));
}
int nvmlDeviceGetUtilizationRates(Card *card, Rates *rates) { ANSWER(rates, ((Rates){card->busy, 0})); }
int nvmlDeviceGetPowerUsage(Card *card, unsigned *power) { ANSWER(power, card->milliwatts); }
int nvmlDeviceGetClockInfo(Card *card, int clock, unsigned *mhz) { ANSWER(mhz, 1500); }

/* Only the older name, and it always answers. */
int nvmlDeviceGetTemperature(Card *card, int sensor, unsigned *celsius) { *celsius = card->celsius; return OK; }

int nvmlDeviceGetTotalEnergyConsumption(Card *card, u64 *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ANSWER(millijoules, (now.tv_sec + now.tv_nsec / 1e9) * card->milliwatts);
}

#ifdef OLD_DRIVER
int nvmlDeviceGetCurrentClocksThrottleReasons(Card *card, u64 *reasons) { ANSWER(reasons, 0x4); }
#else
int nvmlDeviceGetCurrentClocksEventReasons(Card *card, u64 *reasons) { ANSWER(reasons, is("hot") ? 0x21 : 0x1); }

int nvmlDeviceGetComputeRunningProcesses_v3(Card *card, unsigned *count, Process *processes) {
    if (is("unsupported")) return UNSUPPORTED;
    *count = card == cards ? 0 : is("shared") ? 2 : 1;
    if (!processes) return *count ? TOO_SMALL : OK;
    processes[0] = (Process){is("container") ? 4000001 : worker_pid(), is("no-size") ? ~0ULL : 5 * GIB};
    if (*count > 1) processes[1] = (Process){4000002, 3 * GIB};
    return OK;
}
#endif
