#include "machine.h"
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double setting(const char *name, double otherwise) {
    const char *text = getenv(name);
    return text ? atof(text) : otherwise;
}

int machine_cards(void) {
    int count = setting("RIG_DEVICES", 1);
    return count < MAX_DEVICES ? count : MAX_DEVICES;
}

size_t machine_card_bytes(void) { return setting("RIG_CAPACITY_MB", 8192) * MIB; }

long wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

Process *machine_map_processes(void) {
    const char *path = getenv("RIG_STATE");
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0) return NULL;
    size_t size = MAX_PROCESSES * sizeof(Process);
    void *table = MAP_FAILED;
    if (!ftruncate(fd, size)) table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return table == MAP_FAILED ? NULL : table;
}

bool process_is_running(int pid) { return pid && !kill(pid, 0); }

long process_context_bytes(const Process *process, int card) {
    return process->on_card[card].contexts * process->hidden.context_mb * MIB;
}

long process_injected_bytes(const Process *process, int card) {
    const Hidden *hidden = &process->hidden;
    const Usage *usage = &process->on_card[card];
    if (!usage->contexts) return 0;
    double mb = hidden->constant_mb;
    if (hidden->mb_per_s || hidden->spike_mb) {
        double seconds = (wall_ns() - usage->opened_ns) / 1e9;
        double into_spike = seconds - hidden->spike_start_s;
        mb += hidden->mb_per_s * seconds;
        if (into_spike >= 0 && into_spike < hidden->spike_length_s) mb += hidden->spike_mb;
    }
    return mb * MIB;
}
