// The element formats of arrays, which the CUDA driver and HIP number alike.
#pragma once
#include <stddef.h>

enum { UNSIGNED_8 = 1, UNSIGNED_16, UNSIGNED_32, SIGNED_8 = 8, SIGNED_16, SIGNED_32 };
enum { FLOAT_16 = 0x10, FLOAT_32 = 0x20 };

// 0 for a format that is not simulated.
static inline size_t format_bytes(int format) {
    switch (format) {
    case UNSIGNED_8:
    case SIGNED_8: return 1;
    case UNSIGNED_16:
    case SIGNED_16:
    case FLOAT_16: return 2;
    case UNSIGNED_32:
    case SIGNED_32:
    case FLOAT_32: return 4;
    default: return 0;
    }
}

// From a runtime's channel description, whose kinds are signed, unsigned and float.
static inline int format_of_channel(unsigned kind, int bits) {
    static const int formats[3][3] = {{SIGNED_8, SIGNED_16, SIGNED_32},
                                      {UNSIGNED_8, UNSIGNED_16, UNSIGNED_32},
                                      {0, FLOAT_16, FLOAT_32}};
    return kind < 3 && (bits == 8 || bits == 16 || bits == 32) ? formats[kind][bits / 16] : 0;
}

static inline unsigned channel_kind(int format) {
    return format >= FLOAT_16 ? 2 : format < SIGNED_8;
}

#define CHANNEL_COUNT(description)                                                                 \
    (!!(description)->x + !!(description)->y + !!(description)->z + !!(description)->w)
