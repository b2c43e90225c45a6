// A timer's handler jumps out of whatever a new thread is doing, again and again, while the main
// thread goes on. With -DLIB it is a driver that has no lock, so only the shim can leave one held.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>

#ifdef LIB
int cuMemAlloc_v2(size_t *block, size_t size) {
    static atomic_size_t next = 1ul << 40;
    *block = atomic_fetch_add(&next, size);
    return 0;
}

int cuMemFree_v2(size_t block) { return 0; }
#else
int cuMemAlloc_v2(size_t *block, size_t size), cuMemFree_v2(size_t block);

static sigjmp_buf landing;
static sigset_t timer;

static void jump(int signal) { siglongjmp(landing, 1); }

static void work(void) {
    size_t block;
    cuMemAlloc_v2(&block, 4096);
    cuMemFree_v2(block);
}

static void *until_the_timer(void *microseconds) {
    if (sigsetjmp(landing, 1)) return NULL;
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = (long)microseconds}, NULL);
    for (;;)
        work();
}

int main(int count, char **arguments) {
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    signal(SIGALRM, jump);
    for (long round = 0; round < 60; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, until_the_timer, (void *)(atol(arguments[1]) + 3 * round));
        pthread_join(thread, NULL);
        work();
    }
}
#endif
