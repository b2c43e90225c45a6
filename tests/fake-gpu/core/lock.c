// The core's lock, which survives fork.
#include "base.h"
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int lock_take(void) { return pthread_mutex_lock(&lock); }
void lock_drop(int *held) { pthread_mutex_unlock(&lock); }

static void before_fork(void) { lock_take(); }
static void in_parent(void) { lock_drop(NULL); }
// The child's thread has a new id, so it cannot unlock a recursive mutex.
static void in_child(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
