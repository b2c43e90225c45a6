// Ends a test program at the first call that does not give the expected status.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

#define EXPECT(wanted, call)                                                                       \
    do {                                                                                           \
        long given = (call);                                                                       \
        if (given != (wanted)) {                                                                   \
            fprintf(stderr, "%s:%d: %s gave %ld\n", __FILE__, __LINE__, #call, given);             \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define CHECK(call) EXPECT(0, call)
#define REQUIRE(condition) EXPECT(1, !!(condition))

// Lets a test compare the log with the program's own addresses.
#define SHOW(value) printf("%s 0x%llx\n", #value, (unsigned long long)(value))
