// The simulated machine as both a process and NVML see it: its cards, and who uses what on them.
#pragma once
#include "base.h"

enum { MAX_DEVICES = 8, MAX_PROCESSES = 64, MIB = 1 << 20 };
#define DEVICE_NAME "Simulated sm_90"

double setting(const char *name, double otherwise);
int machine_cards(void);
size_t machine_card_bytes(void);
// A card's UUID is this byte, 16 times. Its PCI bus is its index.
static inline int machine_uuid_byte(int card) { return 7 + card; }
long wall_ns(void);

// Memory that a process holds on each card where it has a context, and that no call reports.
typedef struct {
    double constant_mb, mb_per_s, spike_mb, spike_start_s, spike_length_s;
    double context_mb;
    bool context_takes_capacity;
} Hidden;

typedef struct {
    long contexts, bytes, busy_ns, opened_ns;
} Usage;

typedef struct {
    int pid; // 0 in a free record
    Hidden hidden;
    Usage on_card[MAX_DEVICES];
} Process;

// The MAX_PROCESSES records in the RIG_STATE file, or null without one.
Process *machine_map_processes(void);
bool process_is_running(int pid);
long process_context_bytes(const Process *process, int card);
long process_injected_bytes(const Process *process, int card);
