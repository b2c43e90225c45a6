#include "import.h"
#include "allocation.h"
#include <unistd.h>

enum { TICKET_BYTES = 64, TICKET_MAGIC = 0x53494d49 };

// The magic comes last, so that a wrapper that passes on less than all 64 bytes is caught.
typedef struct {
    const void *address;
    size_t size;
    int pid, unused[10], magic;
} Ticket;
_Static_assert(sizeof(Ticket) == TICKET_BYTES, "an IPC handle's size");

typedef struct {
    Object object; // owns the allocation
    Ticket ticket;
    int opens;
} Import;

typedef struct {
    Object object;
    size_t size;
} External;

Status import_write_ticket(void *out, const void *address) {
    LOCKED;
    Range *range = arena_find(address);
    if (!out || !range || !range->user || range->user->origin != PLAIN) return INVALID_VALUE;
    Ticket ticket = {range->address, range->size, getpid(), .magic = TICKET_MAGIC};
    memcpy(out, &ticket, sizeof ticket);
    return OK;
}

static Import *find_open(Context *context, const Ticket *ticket) {
    for (Object *child = context->object.first_child; child; child = child->next) {
        Import *import = object_get(IMPORT, child);
        if (import && !memcmp(&import->ticket, ticket, sizeof *ticket)) return import;
    }
    return NULL;
}

Status import_open(Out out, const void *bytes) {
    LOCKED;
    Ticket ticket;
    memcpy(&ticket, bytes, sizeof ticket);
    Context *context;
    Status error = context_current(&context) ?: require(out && ticket.magic == TICKET_MAGIC, INVALID_VALUE)
                   ?: require(ticket.pid != getpid(), INVALID_CONTEXT);
    if (error) return error;
    Import *import = find_open(context, &ticket);
    if (!import) {
        import = object_new(IMPORT, sizeof *import, context, NULL);
        import->ticket = ticket;
        Allocation *made, wanted = {.origin = IMPORTED, .device = context->device};
        if ((error = allocation_new(&made, wanted, ticket.size, import))) {
            object_delete(import);
            return error;
        }
    }
    import->opens++;
    return give(out, ((Allocation *)import->object.first_child)->range->address);
}

Status import_close(const void *address) {
    LOCKED;
    Allocation *allocation = allocation_at(address);
    Import *import = allocation ? object_get(IMPORT, allocation->object.owner) : NULL;
    if (!import) return INVALID_VALUE;
    if (!--import->opens) object_delete(import);
    return OK;
}

Status import_external(Out out, size_t size) {
    Context *context;
    Status error = context_current(&context) ?: require(out && size, INVALID_VALUE);
    if (error) return error;
    External *external = object_new(EXTERNAL_MEMORY, sizeof *external, context, NULL);
    external->size = size;
    return give(out, external);
}

Status import_map_external(Out out, Handle handle, size_t offset, size_t size) {
    LOCKED;
    External *external = object_get(EXTERNAL_MEMORY, handle);
    if (!external) return INVALID_HANDLE;
    Context *context = (Context *)external->object.owner;
    Allocation *made, uncharged = {.origin = PLAIN, .device = context->device};
    return require(out && offset + size <= external->size, INVALID_VALUE)
           ?: allocation_new(&made, uncharged, size, context) ?: give(out, made->range->address);
}
