//! Kernel launches.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Launches
    cuLaunchKernel | cuLaunchKernel_ptsz(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params, extra: Extra
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared)
                .params(params).extra(extra)
        )
    }
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        config: In<CUlaunchConfig>, f: Handle, params: Params, extra: Extra
    ) {
        before submit(config.get().unwrap_or_default().hStream);
        after launch(Launching::configured(f, config).params(params).extra(extra))
    }
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared).params(params)
        )
    }
    cuLaunchCooperativeKernelMultiDevice(
        launches: In<CUDA_LAUNCH_PARAMS>, count: Count<u32>, flags: u32
    ) { after launch_each(launches, count) }
    cuLaunch(f: Handle) {
        before submit(DEFAULT); after launch(Launching::obsolete(Kernel::Handle(f), [1, 1, 1]))
    }
    cuLaunchGrid(f: Handle, x: u32, y: u32) {
        before submit(DEFAULT); after launch(Launching::obsolete(Kernel::Handle(f), [x, y, 1]))
    }
    cuLaunchGridAsync(f: Handle, x: u32, y: u32, on: RawStream) {
        before submit(on); after launch(Launching::obsolete(Kernel::Handle(f), [x, y, 1]))
    }
}
