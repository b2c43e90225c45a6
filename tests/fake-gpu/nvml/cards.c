// Starting up, and the cards' identities, which are the ones that the driver gives.
#include "cards.h"
#include <stdio.h>

static int starts;

nvmlReturn_t nvmlInit_v2(void) {
    if (!__atomic_fetch_add(&starts, 1, __ATOMIC_RELAXED))
        for (int card = 0; card < MAX_DEVICES; card++)
            sample_percent_busy(card);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void) { return nvmlInit_v2(); }
nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return nvmlInit_v2(); }

nvmlReturn_t nvmlShutdown(void) {
    if (!starts) return NVML_ERROR_UNINITIALIZED;
    __atomic_sub_fetch(&starts, 1, __ATOMIC_RELAXED);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t error) { return error ? "NVML error" : "no error"; }

nvmlReturn_t check_card(nvmlDevice_t device) {
    if (!starts) return NVML_ERROR_UNINITIALIZED;
    return card_of(device) >= 0 && card_of(device) < machine_cards() ? NVML_SUCCESS
                                                                     : NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t give_text(char *out, unsigned size, const char *text) {
    return (unsigned)snprintf(out, size, "%s", text) < size ? NVML_SUCCESS
                                                            : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return give_text(version, size, "0.0 (simulated)");
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = DRIVER_VERSION;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    if (!starts) return NVML_ERROR_UNINITIALIZED;
    *count = machine_cards();
    return NVML_SUCCESS;
}

static nvmlReturn_t give_card(nvmlDevice_t *out, unsigned card, nvmlReturn_t if_absent) {
    if (!starts) return NVML_ERROR_UNINITIALIZED;
    if (card >= (unsigned)machine_cards()) return if_absent;
    *out = (nvmlDevice_t)(uintptr_t)(card + 1);
    return NVML_SUCCESS;
}

typedef struct {
    char text[48];
} Uuid;

static Uuid uuid_of(int card) {
    Uuid uuid;
    unsigned pair = machine_uuid_byte(card) * 0x101 & 0xffff;
    sprintf(uuid.text, "GPU-%1$04x%1$04x-%1$04x-%1$04x-%1$04x-%1$04x%1$04x%1$04x", pair);
    return uuid;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    return give_card(device, index, NVML_ERROR_INVALID_ARGUMENT);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
    unsigned domain, bus, slot;
    if (sscanf(id, "%x:%x:%x", &domain, &bus, &slot) != 3) return NVML_ERROR_INVALID_ARGUMENT;
    return give_card(device, domain || slot ? MAX_DEVICES : bus, NVML_ERROR_NOT_FOUND);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    unsigned card = 0;
    while (card < MAX_DEVICES && strcmp(uuid, uuid_of(card).text))
        card++;
    return give_card(device, card, NVML_ERROR_NOT_FOUND);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    if (!check_card(device)) *index = card_of(device);
    return check_card(device);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
    return check_card(device) ?: give_text(name, size, DEVICE_NAME);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
    return check_card(device) ?: give_text(uuid, size, uuid_of(card_of(device)).text);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    if (check_card(device)) return check_card(device);
    unsigned char bus = card_of(device);
    *pci = (nvmlPciInfo_t){.bus = bus};
    sprintf(pci->busIdLegacy, "0000:%02X:00.0", bus);
    sprintf(pci->busId, "00000000:%02X:00.0", bus);
    return NVML_SUCCESS;
}
