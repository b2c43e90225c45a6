// libnvidia-ml: it sees the processes in the RIG_STATE file or, without one, its own process.
#pragma once
#include "core/machine.h"
#include <nvml.h>

// A handle is a card's index plus one.
static inline int card_of(nvmlDevice_t device) { return (intptr_t)device - 1; }
nvmlReturn_t check_card(nvmlDevice_t device);

typedef struct {
    unsigned pid;
    unsigned long long bytes;
    long busy_ns;
} Client;

// The processes that have a context on the card. Returns how many.
unsigned find_clients(int card, Client clients[MAX_PROCESSES]);
// The simulated time spent on the card over the wall time, since this was last asked.
unsigned sample_percent_busy(int card);
Client sum_clients(int card);
