// Frees from every kind of destructor and exit handler.
#include "hazard.h"

struct Owner {
    void *block = take(3001);
    ~Owner() { give(block); }
};

static Owner global;
static thread_local Owner local;
static void *for_atexit, *for_destructor;

__attribute__((destructor)) static void at_unload() { give(for_destructor); }

static void *worker(void *) {
    CHECK(local.block);
    // Created after the shim's own key, so its destructor runs after the lane has been handed on.
    pthread_key_t key;
    pthread_key_create(&key, give);
    pthread_setspecific(key, take(3002));
    return nullptr;
}

int main() {
    CHECK(local.block);
    for_atexit = take(3003);
    for_destructor = take(3004);
    atexit([] { give(for_atexit); });
    pthread_join(start_thread(worker, nullptr), nullptr);
}
