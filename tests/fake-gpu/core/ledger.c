#include "ledger.h"
#include "device.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    long allocations, frees, live_bytes, peak_bytes;
} Totals;

static Totals on_gpus, by_account[ACCOUNTS], by_device[MAX_DEVICES];
static long operations[OPERATIONS];

static void add(Totals *totals, Totals change) {
    totals->allocations += change.allocations;
    totals->frees += change.frees;
    totals->live_bytes += change.live_bytes;
    if (totals->live_bytes > totals->peak_bytes) totals->peak_bytes = totals->live_bytes;
}

static void post(Charge charge, Totals change) {
    if (!charge.bytes) return;
    add(&by_account[charge.account], change);
    if (charge.account == PINNED_MEMORY) return;
    add(&on_gpus, change);
    device_usage(charge.device)->bytes += change.live_bytes;
    if (charge.account == DEVICE_MEMORY) add(&by_device[charge.device], change);
}

Status ledger_take(Charge charge) {
    const size_t host_bytes = (size_t)256 << 30;
    bool pinned = charge.account == PINNED_MEMORY;
    if (charge.bytes > (pinned ? host_bytes : device_free_bytes(charge.device)))
        return OUT_OF_MEMORY;
    post(charge, (Totals){.allocations = 1, .live_bytes = charge.bytes});
    return OK;
}

void ledger_give_back(Charge charge) { post(charge, (Totals){.live_bytes = -charge.bytes}); }
void ledger_count_free(Charge charge) { post(charge, (Totals){.frees = 1}); }

void ledger_count(Operation operation) {
    __atomic_add_fetch(&operations[operation], 1, __ATOMIC_RELAXED);
}

static void write_totals(FILE *out, const char *before, const Totals *totals, const char *after) {
    fprintf(out, "%s\"allocations\":%ld,\"frees\":%ld,\"live_bytes\":%ld,\"peak_bytes\":%ld%s",
            before, totals->allocations, totals->frees, totals->live_bytes, totals->peak_bytes,
            after);
}

// `%p` in the name is the process id.
static FILE *create(const char *name) {
    const char *mark = strstr(name, "%p");
    if (!mark) return fopen(name, "w");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - name), name, getpid(), mark + 2);
    return fopen(path, "w");
}

__attribute__((destructor)) static void write_ledger(void) {
    const char *name = getenv("RIG_LEDGER");
    bool allocated = on_gpus.allocations || by_account[PINNED_MEMORY].allocations;
    FILE *out = name && allocated ? create(name) : NULL;
    if (!out) return;
    write_totals(out, "{", &on_gpus, ",");
    fprintf(out, "\"launches\":%ld,\"copies\":%ld,\"memsets\":%ld,", operations[LAUNCHES],
            operations[COPIES], operations[MEMSETS]);
    write_totals(out, "\"device\":{", &by_account[DEVICE_MEMORY], "},");
    write_totals(out, "\"managed\":{", &by_account[MANAGED_MEMORY], "},");
    write_totals(out, "\"pinned\":{", &by_account[PINNED_MEMORY], "},\"devices\":[");
    for (int device = 0; device < device_count(); device++)
        write_totals(out, device ? ",{" : "{", &by_device[device], "}");
    fputs("]}\n", out);
    fclose(out);
}
