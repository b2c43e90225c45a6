#include "core/array.h"
#include "driver.h"

static ArrayShape shape_of(const CUDA_ARRAY3D_DESCRIPTOR *from) {
    return (ArrayShape){from->Width,  from->Height,      from->Depth,
                        from->Format, from->NumChannels, from->Flags};
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *from) {
    return array_create(
        array, (ArrayShape){from->Width, from->Height, 0, from->Format, from->NumChannels, 0});
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *description) {
    return array_create(array, shape_of(description));
}
CUresult cuArrayDestroy(CUarray array) { return array_destroy(ARRAY, array); }

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *description, CUarray array) {
    ArrayShape shape;
    return array_shape(array, &shape)
               ?: STORE(description,
                        ((CUDA_ARRAY3D_DESCRIPTOR){shape.width, shape.height, shape.depth,
                                                   shape.format, shape.channels, shape.flags}));
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *mipmap,
                                const CUDA_ARRAY3D_DESCRIPTOR *description, unsigned levels) {
    return array_create_mipmap(mipmap, shape_of(description), levels);
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmap, unsigned level) {
    return array_mipmap_level(array, mipmap, level);
}
CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) { return array_destroy(MIPMAP, mipmap); }
