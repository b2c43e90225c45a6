// ROCTX's types. `../cuda.h` says how they are checked.
#pragma once
#include <stdint.h>

typedef uint64_t roctx_range_id_t;
