//! Lookups, contexts and code.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Lookup
    hipGetProcAddress(
        name: Text, function: Out<usize>, version: u32, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }
    hipGetDriverEntryPoint | hipGetDriverEntryPoint_spt(
        name: Text, function: Out<usize>, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }

    // Devices and code
    hipDeviceReset() { before prepare_context_end(); always reset_primary(None) }
    hipModuleLoad(module: Out<Handle>, path: Text) {
        after load_file(module, path); after create_from_file(Module, module, path)
    }
    hipModuleLoadData | hipModuleLoadFatBinary(module: Out<Handle>, image: Address) {
        after load_image(module, image); after create_from_image(Module, module, image)
    }
    hipModuleLoadDataEx(
        module: Out<Handle>, image: Address, count: u32, options: In<u8>, values: In<u8>
    ) { after load_image(module, image); after create_from_image(Module, module, image) }
    hipModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) {
        after name_function(function, module, name)
    }
    hipGetFuncBySymbol(function: Out<Handle>, stub: Handle) { after alias_function(function, stub) }
    hipModuleUnload(module: Handle) { before unload(module); before destroy(Module, module) }
    hipLibraryLoadData(
        library: Out<Handle>, image: Address, jit_options: In<u8>, jit_values: In<u8>,
        jit_count: u32, options: In<u8>, values: In<u8>, count: u32
    ) { after create_from_image(Library, library, image) }
    hipLibraryLoadFromFile(
        library: Out<Handle>, path: Text, jit_options: In<u8>, jit_values: In<u8>,
        jit_count: u32, options: In<u8>, values: In<u8>, count: u32
    ) { after create_from_file(Library, library, path) }
    hipLibraryUnload(library: Handle) { before forget_kernels(); before destroy(Library, library) }
}
