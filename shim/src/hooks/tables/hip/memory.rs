//! Every way to get, share and give up memory.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Device, managed and host memory
    hipMalloc(ptr: Out<Address>, size: u64) { always allocate(Device, ptr, size) }
    hipExtMallocWithFlags(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Device, ptr, size)
    }
    hipMallocPitch(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    hipMemAllocPitch(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64, element: u32) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    hipMalloc3D(pitched: Out<hipPitchedPtr>, extent: hipExtent) {
        always allocate_3d(pitched, extent)
    }
    hipMallocManaged(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Managed, ptr, size)
    }
    hipFree(ptr: Address) { always free(Device, ptr) }
    hipHostMalloc | hipHostAlloc(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Pinned, ptr, size)
    }
    hipMallocHost | hipMemAllocHost(ptr: Out<Address>, size: u64) {
        always allocate(Pinned, ptr, size)
    }
    hipHostFree | hipFreeHost(ptr: Address) { always free(Pinned, ptr) }
    hipHostRegister(ptr: Address, size: u64, flags: u32) { always register(ptr, size) }
    hipHostUnregister(ptr: Address) { always free(Registered, ptr) }

    // Stream-ordered pools
    hipMallocAsync(ptr: Out<Address>, size: u64, on: RawStream) {
        always allocate_on(on, ptr, size, None)
    }
    hipMallocFromPoolAsync(ptr: Out<Address>, size: u64, pool: Handle, on: RawStream) {
        always allocate_on(on, ptr, size, Some(pool))
    }
    hipFreeAsync(ptr: Address, on: RawStream) { always free_on(on, ptr) }
    hipMemPoolCreate(pool: Out<Handle>, props: In<hipMemPoolProps>) {
        after create_pool(pool, props)
    }
    hipMemPoolImportFromShareableHandle(pool: Out<Handle>, token: Address, kind: u32, flags: u32) {
        after create(Pool, pool)
    }
    hipMemPoolDestroy(pool: Handle) { before destroy_pool(pool) }
    hipMemPoolTrimTo(pool: Handle, keep: u64) { after review_pools() }
    hipMemPoolSetAttribute(pool: Handle, which: u32, value: In<u8>) { after review_pools() }

    // Arrays
    hipArrayCreate(array: Out<Address>, shape: In<HIP_ARRAY_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    hipArray3DCreate(array: Out<Address>, shape: In<HIP_ARRAY3D_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    hipMipmappedArrayCreate(array: Out<Address>, shape: In<HIP_ARRAY3D_DESCRIPTOR>, levels: u32) {
        always allocate_array(array, shape.get().map(Into::into), levels)
    }
    hipMallocArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, width: u64, height: u64,
        flags: u32
    ) {
        always allocate_array(
            array, ArrayShape::of_channels(channels, hipExtent { width, height, depth: 0 }, flags),
            1
        )
    }
    hipMalloc3DArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, extent: hipExtent, flags: u32
    ) { always allocate_array(array, ArrayShape::of_channels(channels, extent, flags), 1) }
    hipMallocMipmappedArray(
        array: Out<Address>, channels: In<hipChannelFormatDesc>, extent: hipExtent, levels: u32,
        flags: u32
    ) { always allocate_array(array, ArrayShape::of_channels(channels, extent, flags), levels) }
    hipFreeArray | hipArrayDestroy | hipFreeMipmappedArray | hipMipmappedArrayDestroy(
        array: Address
    ) { always free(Array, array) }
    hipCreateTextureObject(
        texture: Out<u64>, resource: In<hipResourceDesc>, sampling: In<u8>, view: In<u8>
    ) { after bind_texture(resource.get().map(|r| (r.resType, r._address))) }

    // Virtual memory
    hipMemCreate(handle: Out<Address>, size: u64, props: In<hipMemAllocationProp>, flags: u64) {
        always create_hip_physical(handle, size, props)
    }
    hipMemRelease(handle: Address) { always free(Physical, handle) }
    hipMemRetainAllocationHandle(handle: Out<Address>, ptr: Address) { after retain(handle) }
    hipMemMap(ptr: Address, size: u64, offset: u64, handle: Address, flags: u64) {
        after map(ptr, size, handle)
    }
    hipMemUnmap(ptr: Address, size: u64) { after unmap(ptr, size) }
    hipMemAddressFree(ptr: Address, size: u64) { after free_addresses(ptr, size) }

    // Sharing
    hipIpcGetMemHandle | hipMemPoolExportPointer(token: Out<u8>, ptr: Address) { after export(ptr) }
    hipMemExportToShareableHandle(token: Out<u8>, handle: Address, kind: u32, flags: u64) {
        after export(handle)
    }
    hipIpcOpenMemHandle(ptr: Out<Address>, token: IpcHandle, flags: u32) { after import(ptr, None) }
    hipIpcCloseMemHandle(ptr: Address) { always free(Imported, ptr) }
    hipMemPoolImportPointer(ptr: Out<Address>, pool: Handle, token: In<u8>) {
        after import(ptr, None)
    }
    hipExternalMemoryGetMappedBuffer(
        ptr: Out<Address>, memory: Handle, part: In<hipExternalMemoryBufferDesc>
    ) {
        after import(ptr, part.part::<hipExternalMemoryBufferDesc_5, 0>().get().map(|it| it.size))
    }
    hipMemImportFromShareableHandle(handle: Out<Address>, token: Address, kind: u32) {
        after import_handle(handle)
    }
}
