// The truth that tests compare the profiler with, written to RIG_LEDGER at a normal exit.
#pragma once
#include "base.h"

typedef enum { DEVICE_MEMORY, MANAGED_MEMORY, PINNED_MEMORY, ACCOUNTS } Account;
typedef enum { LAUNCHES, COPIES, MEMSETS, OPERATIONS } Operation;

// Bytes on one account. All zero for memory that someone else owns.
typedef struct {
    Account account;
    int device;
    size_t bytes;
} Charge;

// These three need the lock. A context's end gives memory back without counting a free.
Status ledger_take(Charge charge);
void ledger_give_back(Charge charge);
void ledger_count_free(Charge charge);

void ledger_count(Operation operation);
