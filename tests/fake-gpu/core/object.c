#include "object.h"
#include <stdlib.h>

#define LIVE_TAG 0x53494d4750550000ull
static Object *spare[KINDS];

void *object_new(Kind kind, size_t size, void *owner, void (*clean_up)(void *object)) {
    LOCKED;
    Object *object = spare[kind], *parent = owner;
    if (object)
        spare[kind] = object->next;
    else
        object = malloc(size);
    memset(object, 0, size);
    *object = (Object){.tag = LIVE_TAG + kind, .owner = parent, .clean_up = clean_up};
    if (parent) {
        object->next = parent->first_child;
        if (object->next) object->next->previous = object;
        parent->first_child = object;
    }
    return object;
}

void *object_get(Kind kind, Handle handle) {
    enum { LOWEST_ADDRESS = 1 << 16 };
    if ((uintptr_t)handle < LOWEST_ADDRESS || (uintptr_t)handle % _Alignof(Object)) return NULL;
    return ((const Object *)handle)->tag == LIVE_TAG + kind ? (void *)handle : NULL;
}

void object_delete_children(void *owner) {
    LOCKED;
    for (Object *parent = owner; parent->first_child;)
        object_delete(parent->first_child);
}

void object_delete(void *doomed) {
    LOCKED;
    Object *object = doomed;
    Kind kind = object->tag - LIVE_TAG;
    object_delete_children(object);
    if (object->clean_up) object->clean_up(object);
    if (object->next) object->next->previous = object->previous;
    if (object->previous)
        object->previous->next = object->next;
    else if (object->owner)
        object->owner->first_child = object->next;
    *object = (Object){.next = spare[kind]};
    spare[kind] = object;
}

Status object_destroy(Kind kind, Handle handle) {
    LOCKED;
    void *object = object_get(kind, handle);
    if (!object) return INVALID_HANDLE;
    object_delete(object);
    return OK;
}
