#include "core/array.h"
#include "driver/driver.h"

static Status blocking(Copy copy) { return submit_blocking_copy(copy, DEFAULT_STREAM); }
static Status ordered(Copy copy, CUstream stream) { return submit_copy(copy, on(stream)); }

// Flat

CUresult PTDS(cuMemcpy)(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return blocking(copy_flat(at(to), at(from), bytes));
}

CUresult PTDS(cuMemcpyHtoD_v2)(CUdeviceptr to, const void *from, size_t bytes) {
    return blocking(copy_flat(at(to), from, bytes));
}

CUresult PTDS(cuMemcpyDtoH_v2)(void *to, CUdeviceptr from, size_t bytes) {
    return blocking(copy_flat(to, at(from), bytes));
}

CUresult PTDS(cuMemcpyDtoD_v2)(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return blocking(copy_flat(at(to), at(from), bytes));
}

CUresult PTDS(cuMemcpyPeer)(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                            CUcontext from_context, size_t bytes) {
    return blocking(copy_flat(at(to), at(from), bytes));
}

CUresult PTSZ(cuMemcpyAsync)(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return ordered(copy_flat(at(to), at(from), bytes), stream);
}

CUresult PTSZ(cuMemcpyHtoDAsync_v2)(CUdeviceptr to, const void *from, size_t bytes,
                                    CUstream stream) {
    return ordered(copy_flat(at(to), from, bytes), stream);
}

CUresult PTSZ(cuMemcpyDtoHAsync_v2)(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return ordered(copy_flat(to, at(from), bytes), stream);
}

CUresult PTSZ(cuMemcpyDtoDAsync_v2)(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                    CUstream stream) {
    return ordered(copy_flat(at(to), at(from), bytes), stream);
}

CUresult PTSZ(cuMemcpyPeerAsync)(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                 CUcontext from_context, size_t bytes, CUstream stream) {
    return ordered(copy_flat(at(to), at(from), bytes), stream);
}

CUresult PTSZ(cuMemcpyWithAttributesAsync)(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                           CUmemcpyAttributes *attributes, CUstream stream) {
    return ordered(copy_flat(at(to), at(from), bytes), stream);
}

// Arrays

CUresult PTDS(cuMemcpyHtoA_v2)(CUarray to, size_t offset, const void *from, size_t bytes) {
    return blocking(copy_row(side_in_array(to, offset), side_at(from), bytes));
}

CUresult PTDS(cuMemcpyAtoH_v2)(void *to, CUarray from, size_t offset, size_t bytes) {
    return blocking(copy_row(side_at(to), side_in_array(from, offset), bytes));
}

CUresult PTDS(cuMemcpyDtoA_v2)(CUarray to, size_t offset, CUdeviceptr from, size_t bytes) {
    return blocking(copy_row(side_in_array(to, offset), side_at(at(from)), bytes));
}

CUresult PTDS(cuMemcpyAtoD_v2)(CUdeviceptr to, CUarray from, size_t offset, size_t bytes) {
    return blocking(copy_row(side_at(at(to)), side_in_array(from, offset), bytes));
}

CUresult PTDS(cuMemcpyAtoA_v2)(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                               size_t bytes) {
    return blocking(
        copy_row(side_in_array(to, to_offset), side_in_array(from, from_offset), bytes));
}

CUresult PTSZ(cuMemcpyHtoAAsync_v2)(CUarray to, size_t offset, const void *from, size_t bytes,
                                    CUstream stream) {
    return ordered(copy_row(side_in_array(to, offset), side_at(from), bytes), stream);
}

CUresult PTSZ(cuMemcpyAtoHAsync_v2)(void *to, CUarray from, size_t offset, size_t bytes,
                                    CUstream stream) {
    return ordered(copy_row(side_at(to), side_in_array(from, offset), bytes), stream);
}

// Two and three dimensions

static Copy copy_2d(const CUDA_MEMCPY2D *copy) {
    Side to = {.x = copy->dstXInBytes, .y = copy->dstY, .pitch = copy->dstPitch};
    Side from = {.x = copy->srcXInBytes, .y = copy->srcY, .pitch = copy->srcPitch};
    return (Copy){
        side_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray, to),
        side_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray, from),
        copy->WidthInBytes, copy->Height, 1};
}

CUresult PTDS(cuMemcpy2D_v2)(const CUDA_MEMCPY2D *copy) { return blocking(copy_2d(copy)); }
CUresult PTDS(cuMemcpy2DUnaligned_v2)(const CUDA_MEMCPY2D *copy) { return blocking(copy_2d(copy)); }
CUresult PTDS(cuMemcpy3D_v2)(const CUDA_MEMCPY3D *copy) { return blocking(COPY_3D(copy)); }
CUresult PTDS(cuMemcpy3DPeer)(const CUDA_MEMCPY3D_PEER *copy) { return blocking(COPY_3D(copy)); }

CUresult PTSZ(cuMemcpy2DAsync_v2)(const CUDA_MEMCPY2D *copy, CUstream stream) {
    return ordered(copy_2d(copy), stream);
}

CUresult PTSZ(cuMemcpy3DAsync_v2)(const CUDA_MEMCPY3D *copy, CUstream stream) {
    return ordered(COPY_3D(copy), stream);
}

CUresult PTSZ(cuMemcpy3DPeerAsync)(const CUDA_MEMCPY3D_PEER *copy, CUstream stream) {
    return ordered(COPY_3D(copy), stream);
}

// Batches. Each member counts as one copy.

static Status check_batch(size_t count, CUstream stream) {
    return require(count && (Handle)on(stream) > LEGACY_STREAM, INVALID_VALUE);
}

CUresult PTSZ(cuMemcpyBatchAsync_v2)(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,
                                     size_t count, CUmemcpyAttributes *attributes,
                                     size_t *attribute_indexes, size_t attribute_count,
                                     CUstream stream) {
    Status error = check_batch(count, stream);
    for (size_t i = 0; i < count && !error; i++)
        error = ordered(copy_flat(at(to[i]), at(from[i]), sizes[i]), stream);
    return error;
}

CUresult PTSZ(cuMemcpyBatchAsync)(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                  CUmemcpyAttributes *attributes, size_t *attribute_indexes,
                                  size_t attribute_count, size_t *failed_index, CUstream stream) {
    STORE_OPTIONAL(failed_index, SIZE_MAX);
    return PTSZ(cuMemcpyBatchAsync_v2)(to, from, sizes, count, attributes, attribute_indexes,
                                       attribute_count, stream);
}

static Handle array_in(const CUmemcpy3DOperand *operand) {
    return operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? operand->op.array.array : NULL;
}

static Side side_of_operand(const CUmemcpy3DOperand *operand, const CUDA_MEMCPY3D_BATCH_OP *copy,
                            size_t element) {
    if (array_in(operand))
        return (Side){.array = array_in(operand),
                      .x = operand->op.array.offset.x * element,
                      .y = operand->op.array.offset.y,
                      .z = operand->op.array.offset.z};
    return (Side){.address = at(operand->op.ptr.ptr),
                  .pitch = (operand->op.ptr.rowLength ?: copy->extent.width) * element,
                  .height = operand->op.ptr.layerHeight ?: copy->extent.height};
}

static Copy copy_of_operation(const CUDA_MEMCPY3D_BATCH_OP *copy) {
    size_t element = array_element_bytes(array_in(&copy->src) ?: array_in(&copy->dst));
    return (Copy){side_of_operand(&copy->dst, copy, element),
                  side_of_operand(&copy->src, copy, element), copy->extent.width * element,
                  copy->extent.height, copy->extent.depth};
}

CUresult PTSZ(cuMemcpy3DWithAttributesAsync)(CUDA_MEMCPY3D_BATCH_OP *copy, unsigned long long flags,
                                             CUstream stream) {
    return ordered(copy_of_operation(copy), stream);
}

CUresult PTSZ(cuMemcpy3DBatchAsync_v2)(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                       unsigned long long flags, CUstream stream) {
    Status error = check_batch(count, stream);
    for (size_t i = 0; i < count && !error; i++)
        error = ordered(copy_of_operation(&copies[i]), stream);
    return error;
}

CUresult PTSZ(cuMemcpy3DBatchAsync)(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                    size_t *failed_index, unsigned long long flags,
                                    CUstream stream) {
    STORE_OPTIONAL(failed_index, SIZE_MAX);
    return PTSZ(cuMemcpy3DBatchAsync_v2)(count, copies, flags, stream);
}
