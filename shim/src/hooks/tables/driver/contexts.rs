//! Lookups, contexts and code.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Lookup
    cuGetProcAddress(name: Text, function: Out<usize>, version: u32, flags: u64) {
        after hand_out(name, function)
    }
    cuGetProcAddress_v2(
        name: Text, function: Out<usize>, version: u32, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }

    // Contexts and code
    cuCtxCreate_v2(context: Out<Handle>, flags: u32, dev: u32) {
        after create_context(context, dev)
    }
    cuCtxCreate_v3(context: Out<Handle>, affinities: In<u8>, count: u32, flags: u32, dev: u32) {
        after create_context(context, dev)
    }
    cuCtxCreate_v4(context: Out<Handle>, params: In<u8>, flags: u32, dev: u32) {
        after create_context(context, dev)
    }
    cuCtxDestroy | cuCtxDestroy_v2(context: Handle) {
        before prepare_context_end(); always destroy_context(context)
    }
    cuCtxAttach(context: Out<Handle>, flags: u32) { after attach_context(context) }
    cuCtxDetach(context: Handle) { before prepare_context_end(); always detach_context(context) }
    cuDevicePrimaryCtxRetain(context: Out<Handle>, dev: u32) {
        before prepare_retain(dev); after retain_primary(dev)
    }
    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(dev: u32) {
        before prepare_context_end(); always release_primary(dev)
    }
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(dev: u32) {
        before prepare_context_end(); always reset_primary(Some(dev))
    }
    cuLibraryGetKernel(kernel: In<Handle>, library: Handle, name: Text) {
        after get_kernels(kernel, Count::ONE, library)
    }
    cuLibraryEnumerateKernels(kernels: In<Handle>, room: Count<u32>, library: Handle) {
        after list_kernels(kernels, room, library)
    }
    cuModuleLoad(module: Out<Handle>, path: Text) { after create_from_file(Module, module, path) }
    cuModuleLoadData | cuModuleLoadFatBinary(module: Out<Handle>, image: Address) {
        after create_from_image(Module, module, image)
    }
    cuModuleLoadDataEx(
        module: Out<Handle>, image: Address, count: u32, options: In<u8>, values: In<u8>
    ) { after create_from_image(Module, module, image) }
    cuModuleUnload(module: Handle) { before forget_kernels(); before destroy(Module, module) }
    cuLibraryLoadData(
        library: Out<Handle>, image: Address, jit_options: In<u8>, jit_values: In<u8>,
        jit_count: u32, options: In<u8>, values: In<u8>, count: u32
    ) { after create_from_image(Library, library, image) }
    cuLibraryLoadFromFile(
        library: Out<Handle>, path: Text, jit_options: In<u8>, jit_values: In<u8>,
        jit_count: u32, options: In<u8>, values: In<u8>, count: u32
    ) { after create_from_file(Library, library, path) }
    cuLibraryUnload(library: Handle) {
        before forget_kernels(); before unload_library(library); before destroy(Library, library)
    }

    // These take memory that no call reports, so they are here only for when it runs out.
    cuCtxSetLimit(limit: u32, value: u64) {}
    cuGraphUpload | cuGraphUpload_ptsz(exec: Handle, on: RawStream) {}
}
