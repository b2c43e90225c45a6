/* Depth-N benchmark: 1024 distinct functions, varied frame sizes, 1 in 16 with alloca (rbp-based
 * CFA). Every iteration descends afresh along one of `paths` pseudo-random call paths, then calls
 * leaf(). program: gcc -O2 -fomit-frame-pointer depth.c -o depth ; ./depth DEPTH PATHS ITERS  (leaf
 * = malloc+free) library: add -DLIB -shared -fPIC ; call depth_init() once, then depth_run(). */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
typedef void (*leaf_t)(void);
typedef int (*fn_t)(const unsigned short *, int, leaf_t);
static const fn_t table[1024];
#define DEF(id)                                                                                    \
    static __attribute__((noipa)) int f##id(const unsigned short *p, int left, leaf_t leaf) {      \
        volatile char pad[16 + (0x##id % 7) * 24];                                                 \
        pad[0] = (char)0x##id;                                                                     \
        if (0x##id % 16 == 5) {                                                                    \
            volatile char *a = alloca(16 + left);                                                  \
            a[0] = 1;                                                                              \
        }                                                                                          \
        int r = 0;                                                                                 \
        if (left > 1)                                                                              \
            r = table[*p](p + 1, left - 1, leaf);                                                  \
        else                                                                                       \
            leaf();                                                                                \
        return r + pad[0] + 0x##id;                                                                \
    }
#define REF(id) f##id,
#define X16(M, p)                                                                                  \
    M(p##0)                                                                                        \
    M(p##1) M(p##2) M(p##3) M(p##4) M(p##5) M(p##6) M(p##7) M(p##8) M(p##9) M(p##a) M(p##b)        \
        M(p##c) M(p##d) M(p##e) M(p##f)
#define X256(M, p)                                                                                 \
    X16(M, p##0)                                                                                   \
    X16(M, p##1) X16(M, p##2) X16(M, p##3) X16(M, p##4) X16(M, p##5) X16(M, p##6) X16(M, p##7)     \
        X16(M, p##8) X16(M, p##9) X16(M, p##a) X16(M, p##b) X16(M, p##c) X16(M, p##d) X16(M, p##e) \
            X16(M, p##f)
#define ALL(M) X256(M, 0) X256(M, 1) X256(M, 2) X256(M, 3)
ALL(DEF)
static const fn_t table[1024] = {ALL(REF)};
enum { MAX_PATHS = 1024, MAX_DEPTH = 128 };
static unsigned short path[MAX_PATHS][MAX_DEPTH];
void depth_init(void) {
    unsigned long s = 1;
    for (int i = 0; i < MAX_PATHS; i++)
        for (int j = 0; j < MAX_DEPTH; j++) {
            s = s * 6364136223846793005UL + 1442695040888963407UL;
            path[i][j] = (s >> 40) & 1023;
        }
}
int depth_run(int depth, int paths, long iters, leaf_t leaf) {
    unsigned r = 0;
    int k = 0;
    for (long i = 0; i < iters; i++) {
        r += table[path[k][0]](path[k] + 1, depth, leaf);
        if (++k == paths) k = 0;
    }
    return r;
}
#ifndef LIB
static void malloc_free(void) {
    static unsigned n;
    void *volatile p = malloc(64 + (n++ * 2654435761u >> 26) * 8);
    free(p);
}
int main(int argc, char **argv) {
    int d = argc == 4 ? atoi(argv[1]) : 0, p = argc == 4 ? atoi(argv[2]) : 0;
    if (d < 1 || d > MAX_DEPTH || p < 1 || p > MAX_PATHS)
        return fputs("usage: depth DEPTH(1-128) PATHS(1-1024) ITERS\n", stderr), 2;
    depth_init();
    depth_run(d, p, atol(argv[3]), malloc_free);
    return 0;
}
#endif
