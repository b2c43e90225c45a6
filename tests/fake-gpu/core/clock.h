// What work costs. It ends at once, and advances the one clock that every event reads.
#pragma once
#include "base.h"

enum { NS_PER_BLOCK = 1000 };
// In GB/s, which is bytes per nanosecond.
enum { PAGEABLE_SPEED = 10, PINNED_SPEED = 25, PEER_SPEED = 200, DEVICE_SPEED = 1000 };

long clock_now_ns(void);
void clock_advance(int device, long ns);
