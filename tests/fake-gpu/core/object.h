// What a handle points at. Each kind refuses the others' calls, and a deleted object's handle is
// the next one given out for its kind, as on a real driver.
#pragma once
#include "base.h"

typedef enum {
    CONTEXT,
    STREAM,
    EVENT,
    ALLOCATION,
    REGISTRATION,
    IMPORT,
    POOL,
    PHYSICAL,
    ARRAY,
    MIPMAP,
    EXTERNAL_MEMORY,
    MODULE,
    LIBRARY,
    FUNCTION,
    KERNEL,
    GLOBAL,
    GRAPH,
    EXECUTABLE,
    NODE,
    KINDS
} Kind;

// The first member of each such struct. An object dies with its owner.
typedef struct Object {
    uint64_t tag;
    struct Object *owner, *first_child, *previous, *next;
    void (*clean_up)(void *object);
} Object;

// Zeroed memory. Every object of a kind must have the same size.
void *object_new(Kind kind, size_t size, void *owner, void (*clean_up)(void *object));
// Null unless the handle is a live object of this kind.
void *object_get(Kind kind, Handle handle);
void object_delete(void *object);
void object_delete_children(void *owner);
// Deletes what the program's handle names.
Status object_destroy(Kind kind, Handle handle);
