// The cards as this process numbers them, and its use of each.
#pragma once
#include "machine.h"

int device_count(void);
Status device_check(int device);
// The card behind a device number, after CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES.
int device_card(int device);
Usage *device_usage(int device);
size_t device_total_bytes(void);
size_t device_free_bytes(int device);
Status device_name(char *out, int size, int device, const char *name);
Status device_uuid(char *out, int device);
Status device_pci_bus_id(char *out, int size, int device);
