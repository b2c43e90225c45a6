#include "cards.h"
#include <dlfcn.h>

static const Process *own_process(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const Process *(*get)(void) = driver ? dlsym(driver, "rig_process") : NULL;
    return get ? get() : NULL;
}

unsigned find_clients(int card, Client clients[MAX_PROCESSES]) {
    static const Process *table;
    if (!table) table = machine_map_processes();
    const Process *first = table ?: own_process();
    // In a container, NVML gives the host's process ids.
    int pid_offset = setting("RIG_NVML_PID_OFFSET", 0);
    unsigned count = 0;
    for (int i = 0; first && i < (table ? MAX_PROCESSES : 1); i++) {
        const Process *process = &first[i];
        const Usage *usage = &process->on_card[card];
        if (!usage->contexts || !process_is_running(process->pid)) continue;
        long hidden = process_context_bytes(process, card) + process_injected_bytes(process, card);
        clients[count++] =
            (Client){process->pid + pid_offset, usage->bytes + hidden, usage->busy_ns};
    }
    return count;
}

Client sum_clients(int card) {
    Client clients[MAX_PROCESSES], sum = {0};
    for (unsigned i = 0, count = find_clients(card, clients); i < count; i++) {
        sum.bytes += clients[i].bytes;
        sum.busy_ns += clients[i].busy_ns;
    }
    return sum;
}

unsigned sample_percent_busy(int card) {
    static struct {
        long wall_ns, busy_ns;
    } last[MAX_DEVICES];
    long now = wall_ns(), busy_ns = sum_clients(card).busy_ns;
    long percent = 100 * (busy_ns - last[card].busy_ns) / (now - last[card].wall_ns + 1);
    last[card].wall_ns = now;
    last[card].busy_ns = busy_ns;
    return percent < 0 ? 0 : percent > 100 ? 100 : percent;
}
