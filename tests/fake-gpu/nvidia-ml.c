// libnvidia-ml.so.1: the processes in the RIG_STATE file, or without one, this process alone. Each
// uses what its ledger says, plus what no allocation call shows: a fixed cost per context and a
// steady drift.
#include "state.h"
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    UNINITIALIZED = 1,
    INVALID_ARGUMENT,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE,
    VERSION_MISMATCH = 25
};
enum { CONTEXT_BYTES = 500 << 20 };
typedef struct {
    long sampled_ns, busy_ns;
} Device;
static Device devices[MAX_DEVICES];
static Process *table;
static int inits;
#define CHECKED(device, ...)                                                                       \
    (!inits                                                   ? UNINITIALIZED                      \
     : device < devices || device >= devices + device_count() ? INVALID_ARGUMENT                   \
                                                              : (__VA_ARGS__))

// Usage
typedef struct {
    unsigned pid;
    uint64_t bytes;
    long busy_ns;
} Client;
static Process *this_process(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? *(Process **)dlsym(driver, "rig_self") : NULL;
}
static unsigned find_clients(Device *device, Client *clients) {
    Process *first = table ?: this_process();
    unsigned count = 0;
    for (int i = 0; first && i < (table ? MAX_PROCESSES : 1); i++) {
        Usage usage = first[i].on[device - devices];
        if (!usage.contexts || !is_running(first[i].pid)) continue;
        long hidden = first[i].hidden_mb_per_s * (1 << 20) * (wall_ns() - usage.opened_ns) / 1e9;
        clients[count++] = (Client){
            first[i].pid, usage.bytes + usage.contexts * CONTEXT_BYTES + hidden, usage.busy_ns};
    }
    return count;
}
static Client all_clients(Device *device) {
    Client clients[MAX_PROCESSES], sum = {0};
    for (unsigned i = 0, count = find_clients(device, clients); i < count; i++)
        sum.bytes += clients[i].bytes, sum.busy_ns += clients[i].busy_ns;
    return sum;
}
static unsigned percent_busy_since_last_asked(Device *device) {
    Device before = *device;
    *device = (Device){wall_ns(), all_clients(device).busy_ns};
    long percent =
        100 * (device->busy_ns - before.busy_ns) / (device->sampled_ns - before.sampled_ns + 1);
    return percent < 0 ? 0 : percent > 100 ? 100 : percent;
}

// The library
int nvmlInit_v2(void) {
    if (__atomic_fetch_add(&inits, 1, __ATOMIC_RELAXED)) return 0;
    table = table ?: map_state();
    for (int i = 0; i < MAX_DEVICES; i++)
        percent_busy_since_last_asked(&devices[i]);
    return 0;
}
int nvmlInit(void) { return nvmlInit_v2(); }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }
int nvmlShutdown(void) {
    return inits ? __atomic_sub_fetch(&inits, 1, __ATOMIC_RELAXED), 0 : UNINITIALIZED;
}
const char *nvmlErrorString(int error) { return error ? "NVML error" : "no error"; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = 13000;
    return 0;
}

// Devices, with the identities that cuda.c gives them
static int put_text(char *out, unsigned size, const char *text) {
    return strlen(text) < size ? strcpy(out, text), 0 : INSUFFICIENT_SIZE;
}
static char *uuid_of(int index, char *text) {
    unsigned pair = (7 + index) * 0x101;
    sprintf(text, "GPU-%1$04x%1$04x-%1$04x-%1$04x-%1$04x-%1$04x%1$04x%1$04x", pair);
    return text;
}
static int handle(unsigned index, Device **out, int otherwise) {
    return !inits ? UNINITIALIZED : index < device_count() ? *out = &devices[index], 0 : otherwise;
}
int nvmlDeviceGetCount_v2(unsigned *count) {
    return inits ? *count = device_count(), 0 : UNINITIALIZED;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **out) {
    return handle(index, out, INVALID_ARGUMENT);
}
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, Device **out) {
    unsigned domain, bus, slot;
    return sscanf(id, "%x:%x:%x", &domain, &bus, &slot) == 3
               ? handle(domain || slot ? MAX_DEVICES : bus, out, NOT_FOUND)
               : INVALID_ARGUMENT;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, Device **out) {
    unsigned index = 0;
    while (index < MAX_DEVICES && strcmp(uuid, uuid_of(index, (char[48]){0})))
        index++;
    return handle(index, out, NOT_FOUND);
}
int nvmlDeviceGetIndex(Device *device, unsigned *index) {
    return CHECKED(device, *index = device - devices, 0);
}
int nvmlDeviceGetName(Device *device, char *out, unsigned size) {
    return CHECKED(device, put_text(out, size, "Simulated sm_90"));
}
int nvmlDeviceGetUUID(Device *device, char *out, unsigned size) {
    return CHECKED(device, put_text(out, size, uuid_of(device - devices, (char[48]){0})));
}

// Readings
typedef struct {
    uint64_t total, free, used;
} Memory;
typedef struct {
    unsigned version;
    uint64_t total, reserved, free, used;
} Memory2;
static Memory memory_of(Device *device) {
    uint64_t total = device_bytes(), used = all_clients(device).bytes;
    return used < total ? (Memory){total, total - used, used} : (Memory){total, 0, total};
}
int nvmlDeviceGetMemoryInfo(Device *device, Memory *out) {
    return CHECKED(device, *out = memory_of(device), 0);
}
int nvmlDeviceGetMemoryInfo_v2(Device *device, Memory2 *out) {
    Memory m;
    if (out->version != (2 << 24 | sizeof *out)) return VERSION_MISMATCH;
    return nvmlDeviceGetMemoryInfo(device, &m)
               ?: (*out = (Memory2){out->version, m.total, 0, m.free, m.used}, 0);
}
int nvmlDeviceGetUtilizationRates(Device *device, unsigned out[2]) {
    return CHECKED(device, out[0] = out[1] = percent_busy_since_last_asked(device), 0);
}

// The first version's record is the first 16 bytes of the later ones'.
typedef struct {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
} Listed;
static int list(Device *device, unsigned *count, char *out, size_t stride) {
    Client clients[MAX_PROCESSES];
    unsigned room = *count;
    if ((*count = find_clients(device, clients)) > room) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        memcpy(out + i * stride, &(Listed){clients[i].pid, clients[i].bytes, -1, -1}, stride);
    return 0;
}
#define LISTS(name, stride)                                                                        \
    int name(Device *device, unsigned *count, char *out) {                                         \
        return CHECKED(device, list(device, count, out, stride));                                  \
    }
LISTS(nvmlDeviceGetComputeRunningProcesses, 16)
LISTS(nvmlDeviceGetComputeRunningProcesses_v2, 24)
    LISTS(nvmlDeviceGetComputeRunningProcesses_v3, 24)
