// Questions about an address.
#include "driver.h"

// A null pointee is an unknown address, for which every answer is zero.
static Status answer(void *out, CUpointer_attribute attribute, const void *address,
                     const Pointee *pointee) {
    Pointee known = pointee ? *pointee : (Pointee){0};
    unsigned type = known.account == PINNED_MEMORY ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give(out, known.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return STORE((unsigned *)out, pointee ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(out, pointee ? address : NULL);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return give(out, known.account == DEVICE_MEMORY ? NULL : address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE((unsigned *)out, known.account == MANAGED_MEMORY);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return STORE((int *)out, known.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(out, known.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return STORE((size_t *)out, known.size);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return give(out, known.pool);
    default: return INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    Pointee pointee;
    if (!memory_describe(at(address), &pointee)) return INVALID_VALUE;
    return answer(value, attribute, at(address), &pointee);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    Pointee pointee;
    bool known = memory_describe(at(address), &pointee);
    Status error = OK;
    for (unsigned i = 0; i < count && !error; i++)
        error = answer(values[i], attributes[i], at(address), known ? &pointee : NULL);
    return error;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
    return memory_range(start, size, at(address));
}
