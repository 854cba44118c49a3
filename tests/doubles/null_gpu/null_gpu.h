/* What the parts of the null GPU share. __init__.py says what it is. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)
#define CARD_NAME "Null GPU"

/* The fields of `Settings`, in __init__.py. */
typedef struct {
    long cards, memory_mib, capability, driver_version;
    long kernel_us, event_clock_percent, nvml_percent;
    long sync_is_broken, profiler_is_refused;
    long no_driver, in_container, hides_sizes, hides_readings, is_mig, is_hot;
} Settings;

/* folder.c: what processes tell each other, through the folder that $NULL_GPU names. */
typedef struct { unsigned pid; size_t bytes; } Tenant;
enum { MOST_TENANTS = 64 };

Settings read_settings(void);
void write_log(const char *what);
void publish_use(int card, size_t bytes);
unsigned read_tenants(int card, Tenant tenants[MOST_TENANTS]);
size_t bytes_in_use(int card);
static inline int uuid_byte(int card) { return 0xaa + 0x11 * card; }

/* driver.c */
extern Settings settings; /* as they were when this process started CUDA */
extern __thread int current_card;
int start_runtime(void);
#define START_RUNTIME() do { int error = start_runtime(); if (error) return error; } while (0)

/* queue.c */
int64_t now_ns(void);
int launch_kernel(void);
void drain_queue(void);

/* cupti.c */
void trace_kernel(int64_t launched_ns, int64_t start_ns, int64_t end_ns);
