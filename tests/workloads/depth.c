// Deep, varied call stacks for benchmarks: 1024 functions with different frame sizes, one in 16 of
// which uses alloca and so a frame pointer. Each iteration descends afresh along one of `paths`
// pseudo-random call paths, and then calls a leaf.
//
// As a program, `depth DEPTH PATHS ITERATIONS`, its leaf is malloc and free. With -DLIB it is a
// library: call depth_init once, then depth_run.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>

enum { FUNCTIONS = 1024, MAX_PATHS = 1024, MAX_DEPTH = 128 };

typedef void (*Leaf)(void);
typedef int (*Function)(const unsigned short *path, int left, Leaf leaf);
static const Function table[FUNCTIONS];

#define DEFINE(id)                                                                                 \
    static __attribute__((noipa)) int f##id(const unsigned short *path, int left, Leaf leaf) {     \
        volatile char pad[16 + (0x##id % 7) * 24];                                                 \
        pad[0] = (char)0x##id;                                                                     \
        if (0x##id % 16 == 5) {                                                                    \
            volatile char *extra = alloca(16 + left);                                              \
            extra[0] = 1;                                                                          \
        }                                                                                          \
        int result = 0;                                                                            \
        if (left > 1)                                                                              \
            result = table[*path](path + 1, left - 1, leaf);                                       \
        else                                                                                       \
            leaf();                                                                                \
        return result + pad[0] + 0x##id;                                                           \
    }
#define NAME(id) f##id,

// Each id is three hexadecimal digits.
// clang-format off
#define EACH_16(M, p) M(p##0) M(p##1) M(p##2) M(p##3) M(p##4) M(p##5) M(p##6) M(p##7) \
                      M(p##8) M(p##9) M(p##a) M(p##b) M(p##c) M(p##d) M(p##e) M(p##f)
#define EACH_256(M, p) EACH_16(M, p##0) EACH_16(M, p##1) EACH_16(M, p##2) EACH_16(M, p##3) \
                       EACH_16(M, p##4) EACH_16(M, p##5) EACH_16(M, p##6) EACH_16(M, p##7) \
                       EACH_16(M, p##8) EACH_16(M, p##9) EACH_16(M, p##a) EACH_16(M, p##b) \
                       EACH_16(M, p##c) EACH_16(M, p##d) EACH_16(M, p##e) EACH_16(M, p##f)
#define EACH(M) EACH_256(M, 0) EACH_256(M, 1) EACH_256(M, 2) EACH_256(M, 3)
// clang-format on

EACH(DEFINE)
static const Function table[FUNCTIONS] = {EACH(NAME)};
static unsigned short steps[MAX_PATHS][MAX_DEPTH];

void depth_init(void) {
    unsigned long state = 1;
    for (int path = 0; path < MAX_PATHS; path++)
        for (int level = 0; level < MAX_DEPTH; level++) {
            state = state * 6364136223846793005UL + 1442695040888963407UL;
            steps[path][level] = (state >> 40) % FUNCTIONS;
        }
}

int depth_run(int depth, int paths, long iterations, Leaf leaf) {
    unsigned sum = 0;
    int path = 0;
    for (long i = 0; i < iterations; i++) {
        sum += table[steps[path][0]](steps[path] + 1, depth, leaf);
        if (++path == paths) path = 0;
    }
    return sum;
}

#ifndef LIB
static void malloc_and_free(void) {
    static unsigned calls;
    void *volatile block = malloc(64 + (calls++ * 2654435761u >> 26) * 8);
    free(block);
}

int main(int count, char **arguments) {
    int depth = count == 4 ? atoi(arguments[1]) : 0, paths = count == 4 ? atoi(arguments[2]) : 0;
    if (depth < 1 || depth > MAX_DEPTH || paths < 1 || paths > MAX_PATHS) {
        fputs("usage: depth DEPTH(1-128) PATHS(1-1024) ITERATIONS\n", stderr);
        return 2;
    }
    depth_init();
    depth_run(depth, paths, atol(arguments[3]), malloc_and_free);
    return 0;
}
#endif
