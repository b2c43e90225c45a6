// What a sampler reads. Power, temperature and clocks have one value while a card has a context on
// it, and another while it has none.
#include "cards.h"

static nvmlReturn_t give_reading(nvmlDevice_t device, unsigned *out, unsigned idle,
                                 unsigned in_use) {
    Client clients[MAX_PROCESSES];
    if (!check_card(device)) *out = find_clients(card_of(device), clients) ? in_use : idle;
    return check_card(device);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
    return give_reading(device, milliwatts, 70000, 350000);
}
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts) {
    return give_reading(device, milliwatts, 700000, 700000);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
    return give_reading(device, celsius, 30, 60);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t clock, unsigned *mhz) {
    return clock == NVML_CLOCK_MEM ? give_reading(device, mhz, 2619, 2619)
                                   : give_reading(device, mhz, 345, 1980);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    if (!check_card(device)) rates->gpu = rates->memory = sample_percent_busy(card_of(device));
    return check_card(device);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    if (check_card(device)) return check_card(device);
    unsigned long long total = machine_card_bytes(), used = sum_clients(card_of(device)).bytes;
    if (used > total) used = total;
    *memory = (nvmlMemory_t){total, total - used, used};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *out) {
    if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlMemory_t memory;
    nvmlReturn_t error = nvmlDeviceGetMemoryInfo(device, &memory);
    if (!error) *out = (nvmlMemory_v2_t){out->version, memory.total, 0, memory.free, memory.used};
    return error;
}

// The first version's record is the start of the later ones'.
static nvmlReturn_t list_processes(nvmlDevice_t device, unsigned *count, void *out, size_t stride) {
    if (check_card(device)) return check_card(device);
    Client clients[MAX_PROCESSES];
    unsigned room = *count;
    *count = find_clients(card_of(device), clients);
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        nvmlProcessInfo_t record = {clients[i].pid, clients[i].bytes, UINT32_MAX, UINT32_MAX};
        char *entry = memset((char *)out + i * stride, 0, stride);
        memcpy(entry, &record, stride < sizeof record ? stride : sizeof record);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *out) {
    return list_processes(device, count, out, sizeof *out);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *out) {
    return list_processes(device, count, out, sizeof *out);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *out) {
    return list_processes(device, count, out, setting("RIG_NVML_ENTRY_BYTES", sizeof *out));
}
