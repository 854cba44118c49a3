/* The settings, the log and each process's memory, as files. Both libraries are built with this. */
#include "null_gpu.h"
#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_file(const char *name, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("NULL_GPU"), name);
    FILE *file = fopen(path, mode);
    if (!file) { perror(path); abort(); }
    return file;
}

Settings read_settings(void) {
    Settings found = {0};
    FILE *file = open_file("settings", "r");
    char name[64];
    long value;
#define TAKE(field) if (!strcmp(name, #field)) found.field = value
    while (fscanf(file, "%63s %ld", name, &value) == 2) {
        TAKE(cards); TAKE(memory_mib); TAKE(capability); TAKE(driver_version);
        TAKE(kernel_us); TAKE(event_clock_percent); TAKE(nvml_percent);
        TAKE(sync_is_broken); TAKE(profiler_is_refused);
        TAKE(no_driver); TAKE(in_container); TAKE(hides_sizes); TAKE(hides_readings);
        TAKE(is_mig); TAKE(is_hot);
    }
    fclose(file);
    return found;
}

void write_log(const char *what) {
    FILE *file = open_file("log", "a");
    fprintf(file, "%s\n", what);
    fclose(file);
}

/* The file's length is the figure, so a reader never sees half of one. It takes no disk. */
void publish_use(int card, size_t bytes) {
    char name[64];
    snprintf(name, sizeof name, "tenant-%d-%d", card, getpid());
    FILE *file = open_file(name, "a");
    if (ftruncate(fileno(file), bytes)) abort();
    fclose(file);
}

unsigned read_tenants(int card, Tenant tenants[MOST_TENANTS]) {
    DIR *folder = opendir(getenv("NULL_GPU"));
    unsigned count = 0, pid;
    int its_card;
    for (struct dirent *entry; count < MOST_TENANTS && (entry = readdir(folder));) {
        if (sscanf(entry->d_name, "tenant-%d-%u", &its_card, &pid) != 2) continue;
        if (its_card != card || kill(pid, 0)) continue;
        FILE *file = open_file(entry->d_name, "r");
        fseek(file, 0, SEEK_END);
        tenants[count++] = (Tenant){pid, ftell(file)};
        fclose(file);
    }
    closedir(folder);
    return count;
}

size_t bytes_in_use(int card) {
    Tenant tenants[MOST_TENANTS];
    size_t total = 0;
    for (unsigned left = read_tenants(card, tenants); left; left--) total += tenants[left - 1].bytes;
    return total;
}
