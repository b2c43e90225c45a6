#include "device.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static Process private_record, *self = &private_record;
static int cards[MAX_DEVICES], visible;
static size_t total_bytes;
static bool joined;

// NVML finds the calling process through this export when there is no RIG_STATE file.
const Process *rig_process(void) { return self; }

// A forked child, and code that runs after the destructor, must not write to the shared record.
static void go_private(void) {
    private_record = *self;
    self = &private_record;
}

static void claim_shared_record(void) {
    Process *table = machine_map_processes();
    for (int i = 0; table && i < MAX_PROCESSES; i++) {
        int pid = table[i].pid;
        if (pid == getpid()) table[i].pid = pid = 0; // left by the program that exec replaced
        if (self == &private_record && !process_is_running(pid) &&
            __sync_bool_compare_and_swap(&table[i].pid, pid, getpid()))
            self = &table[i];
    }
}

static Hidden hidden_settings(void) {
    Hidden hidden = {.constant_mb = setting("RIG_HIDDEN_MB", 0),
                     .mb_per_s = setting("RIG_HIDDEN_MB_PER_S", 0),
                     .context_mb = setting("RIG_CONTEXT_MB", 500),
                     .context_takes_capacity = getenv("RIG_CONTEXT_MB")};
    sscanf(getenv("RIG_HIDDEN_SPIKE") ?: "", "%lf,%lf,%lf", &hidden.spike_mb, &hidden.spike_start_s,
           &hidden.spike_length_s);
    return hidden;
}

__attribute__((destructor)) static void leave_machine(void) {
    Process *shared = self;
    go_private();
    shared->pid = 0;
}

// As in a real driver, the list ends at the first entry that names no card.
static void choose_cards(void) {
    const char *list = getenv(platform.is_hip ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
    int installed = platform.is_hip ? 2 : machine_cards();
    while (visible < installed) {
        int card = visible, length = 0;
        if (list && sscanf(list, "%d%n", &card, &length) != 1) break;
        if (card < 0 || card >= installed) break;
        if (list) list += length + (list[length] == ',');
        cards[visible++] = card;
    }
}

// Settings are read at the first use, since a program may set them after it has loaded the library.
int device_count(void) {
    if (__atomic_load_n(&joined, __ATOMIC_ACQUIRE)) return visible;
    LOCKED;
    if (joined) return visible;
    choose_cards();
    total_bytes = machine_card_bytes();
    if (!platform.is_hip) claim_shared_record();
    *self = (Process){.pid = getpid(), .hidden = hidden_settings()};
    __atomic_store_n(&joined, true, __ATOMIC_RELEASE);
    return visible;
}

// A child whose parent only counted the devices starts afresh.
static void after_fork(void) {
    go_private();
    for (int card = 0; card < MAX_DEVICES; card++)
        if (self->on_card[card].opened_ns) return;
    joined = false;
    visible = 0;
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(NULL, NULL, after_fork);
}

Status device_check(int device) {
    return require(device >= 0 && device < device_count(), INVALID_DEVICE);
}

int device_card(int device) { return cards[device]; }
Usage *device_usage(int device) { return &self->on_card[cards[device]]; }
size_t device_total_bytes(void) { return total_bytes; }

size_t device_free_bytes(int device) {
    int card = cards[device];
    size_t used = self->on_card[card].bytes + process_injected_bytes(self, card);
    if (self->hidden.context_takes_capacity) used += process_context_bytes(self, card);
    return used < total_bytes ? total_bytes - used : 0;
}

Status device_name(char *out, int size, int device, const char *name) {
    if (device_check(device)) return INVALID_DEVICE;
    snprintf(out, size, "%s", name);
    return OK;
}

Status device_uuid(char *out, int device) {
    if (device_check(device)) return INVALID_DEVICE;
    memset(out, machine_uuid_byte(cards[device]), 16);
    return OK;
}

Status device_pci_bus_id(char *out, int size, int device) {
    if (device_check(device)) return INVALID_DEVICE;
    snprintf(out, size, "0000:%02x:00.0", cards[device]);
    return OK;
}
