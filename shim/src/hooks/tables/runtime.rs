//! The CUDA runtime. Programs that use it are seen through the driver, so this is only a safety
//! net, of functions whose signatures are the same in runtimes 11, 12 and 13.

use super::*;

hooks! {
    layer Runtime;

    cudaMalloc(ptr: Out<Address>, size: u64) { always allocate(Device, ptr, size) }
    cudaFree(ptr: Address) { always free(Device, ptr) }

    cudaMemcpy | cudaMemcpy_ptds(dst: Address, src: Address, size: u64, kind: u32) {
        before submit_blocking(DEFAULT);
        after copy(Transfer::new(direction(kind), dst, src, size))
    }
    cudaMemcpyAsync | cudaMemcpyAsync_ptsz(
        dst: Address, src: Address, size: u64, kind: u32, on: RawStream
    ) { before submit(on); after copy(Transfer::new(direction(kind), dst, src, size)) }

    cudaLaunchKernel | cudaLaunchKernel_ptsz(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u64, on: RawStream
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params))
    }

    // Runtime 11 has no `status`, and leaves that register unread.
    cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz(
        name: Text, function: Out<usize>, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }
    cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz(
        name: Text, function: Out<usize>, version: u32, flags: u64, status: Out<u32>
    ) { after hand_out(name, function) }
}
