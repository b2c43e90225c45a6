//! Every way to get, share and give up memory.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Device, managed and host memory
    cuMemAlloc_v2(ptr: Out<Address>, size: u64) { always allocate(Device, ptr, size) }
    cuMemAllocPitch_v2(ptr: Out<Address>, pitch: Out<u64>, width: u64, rows: u64, element: u32) {
        always allocate_pitched(ptr, pitch, width, rows)
    }
    cuMemAllocManaged(ptr: Out<Address>, size: u64, flags: u32) {
        always allocate(Managed, ptr, size)
    }
    cuMemFree_v2(ptr: Address) { always free(Device, ptr) }
    cuMemAllocHost_v2(ptr: Out<Address>, size: u64) { always allocate(Pinned, ptr, size) }
    cuMemHostAlloc(ptr: Out<Address>, size: u64, flags: u32) { always allocate(Pinned, ptr, size) }
    cuMemFreeHost(ptr: Address) { always free(Pinned, ptr) }
    cuMemHostRegister | cuMemHostRegister_v2(ptr: Address, size: u64, flags: u32) {
        always register(ptr, size)
    }
    cuMemHostUnregister(ptr: Address) { always free(Registered, ptr) }

    // Stream-ordered pools
    cuMemAllocAsync | cuMemAllocAsync_ptsz(ptr: Out<Address>, size: u64, on: RawStream) {
        always allocate_on(on, ptr, size, None)
    }
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(
        ptr: Out<Address>, size: u64, pool: Handle, on: RawStream
    ) { always allocate_on(on, ptr, size, Some(pool)) }
    cuMemFreeAsync | cuMemFreeAsync_ptsz(ptr: Address, on: RawStream) { always free_on(on, ptr) }
    cuMemPoolCreate(pool: Out<Handle>, props: In<CUmemPoolProps>) { after create_pool(pool, props) }
    cuMemGetDefaultMemPool | cuMemGetMemPool(pool: Out<Handle>, at: In<CUmemLocation>, kind: u32) {
        after locate_pool(pool, at.get(), kind)
    }
    cuMemPoolImportFromShareableHandle(pool: Out<Handle>, token: Address, kind: u32, flags: u64) {
        after create(Pool, pool)
    }
    cuMemPoolDestroy(pool: Handle) { before destroy_pool(pool) }
    cuMemPoolTrimTo(pool: Handle, keep: u64) { after review_pools() }
    cuMemPoolSetAttribute(pool: Handle, which: u32, value: In<u8>) { after review_pools() }

    // Arrays
    cuArrayCreate_v2(array: Out<Address>, shape: In<CUDA_ARRAY_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    cuArray3DCreate_v2(array: Out<Address>, shape: In<CUDA_ARRAY3D_DESCRIPTOR>) {
        always allocate_array(array, shape.get().map(Into::into), 1)
    }
    cuMipmappedArrayCreate(array: Out<Address>, shape: In<CUDA_ARRAY3D_DESCRIPTOR>, levels: u32) {
        always allocate_array(array, shape.get().map(Into::into), levels)
    }
    cuArrayDestroy | cuMipmappedArrayDestroy(array: Address) { always free(Array, array) }
    cuTexObjectCreate(
        texture: Out<u64>, resource: In<CUDA_RESOURCE_DESC>, sampling: In<u8>, view: In<u8>
    ) { after bind_texture(resource.get().map(|r| (r.resType, r._address))) }

    // Virtual memory
    cuMemCreate(handle: Out<Address>, size: u64, props: In<CUmemAllocationProp>, flags: u64) {
        always create_physical(handle, size, props.get().map(|props| props.location))
    }
    cuMemRelease(handle: Address) { always free(Physical, handle) }
    cuMemRetainAllocationHandle(handle: Out<Address>, ptr: Address) { after retain(handle) }
    cuMemMap(ptr: Address, size: u64, offset: u64, handle: Address, flags: u64) {
        after map(ptr, size, handle)
    }
    cuMemUnmap(ptr: Address, size: u64) { after unmap(ptr, size) }
    cuMemAddressFree(ptr: Address, size: u64) { after free_addresses(ptr, size) }

    // Sharing
    cuIpcGetMemHandle | cuMemPoolExportPointer(token: Out<u8>, ptr: Address) { after export(ptr) }
    cuMemExportToShareableHandle(token: Out<u8>, handle: Address, kind: u32, flags: u64) {
        after export(handle)
    }
    cuMemGetHandleForAddressRange(token: Out<u8>, ptr: Address, size: u64, kind: u32, flags: u64) {
        after export(ptr)
    }
    cuIpcOpenMemHandle | cuIpcOpenMemHandle_v2(ptr: Out<Address>, token: IpcHandle, flags: u32) {
        after import(ptr, None)
    }
    cuIpcCloseMemHandle(ptr: Address) { always free(Imported, ptr) }
    cuMemPoolImportPointer(ptr: Out<Address>, pool: Handle, token: In<u8>) {
        after import(ptr, None)
    }
    cuExternalMemoryGetMappedBuffer(
        ptr: Out<Address>, memory: Handle, part: In<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>
    ) { after import(ptr, part.get().map(|part| part.size)) }
    cuExternalMemoryGetMappedMipmappedArray(array: Out<Address>, memory: Handle, part: In<u8>) {
        after import(array, Some(0))
    }
    cuMemImportFromShareableHandle(handle: Out<Address>, token: Address, kind: u32) {
        after import_handle(handle)
    }
    cuMulticastCreate(handle: Out<Address>, props: In<u8>) { after import_handle(handle) }
    cuMulticastBindMem(group: Handle, at: u64, handle: Address, from: u64, size: u64, flags: u64) {
        after export(handle)
    }
    cuMulticastBindMem_v2(
        group: Handle, dev: u32, at: u64, handle: Address, from: u64, size: u64, flags: u64
    ) { after export(handle) }
    cuMulticastBindAddr(group: Handle, at: u64, ptr: Address, size: u64, flags: u64) {
        after export(ptr)
    }
    cuMulticastBindAddr_v2(group: Handle, dev: u32, at: u64, ptr: Address, size: u64, flags: u64) {
        after export(ptr)
    }
}
