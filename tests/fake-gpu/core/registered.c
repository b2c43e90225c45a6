#include "registered.h"

typedef struct Registration {
    Object object;
    struct Registration *next;
    const char *start;
    Charge charge;
} Registration;

static Registration *registrations;

static Registration *find_overlap(const char *start, size_t size) {
    for (Registration *known = registrations; known; known = known->next)
        if (start < known->start + known->charge.bytes && known->start < start + size) return known;
    return NULL;
}

static void clean_up(void *object) {
    Registration *registration = object, **link = &registrations;
    while (*link != registration)
        link = &(*link)->next;
    *link = registration->next;
    ledger_give_back(registration->charge);
}

Status registered_add(const void *address, size_t size) {
    LOCKED;
    Context *context;
    Status error = context_current(&context) ?: require(address && size, INVALID_VALUE)
                   ?: require(!find_overlap(address, size), ALREADY_REGISTERED);
    if (error) return error;
    Charge charge = {PINNED_MEMORY, context->device, size};
    if ((error = ledger_take(charge))) return error;
    Registration *added = object_new(REGISTRATION, sizeof *added, context, clean_up);
    *added = (Registration){added->object, registrations, address, charge};
    registrations = added;
    return OK;
}

Status registered_remove(const void *address) {
    LOCKED;
    Registration *registration = find_overlap(address, 1);
    if (!registration || registration->start != address) return NOT_REGISTERED;
    ledger_count_free(registration->charge);
    object_delete(registration);
    return OK;
}

bool registered_describe(const void *address, Pointee *out) {
    Registration *found = find_overlap(address, 1);
    if (found)
        *out = (Pointee){.account = PINNED_MEMORY,
                         .device = found->charge.device,
                         .start = found->start,
                         .size = found->charge.bytes,
                         .context = found->object.owner};
    return found;
}
