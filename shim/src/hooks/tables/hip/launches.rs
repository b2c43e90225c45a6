//! Kernel launches.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Launches by host stub
    hipLaunchKernel | hipLaunchKernel_spt(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u64, on: RawStream
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params))
    }
    hipLaunchCooperativeKernel | hipLaunchCooperativeKernel_spt(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u32, on: RawStream
    ) {
        before submit(on);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params))
    }
    hipExtLaunchKernel(
        stub: Handle, grid: dim3, block: dim3, params: Params, shared: u64, on: RawStream,
        start: Handle, stop: Handle, flags: u32
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(Launching::new(Kernel::Stub(stub), grid, block, shared).params(params));
        after order(EventRecord, Some(on), stop)
    }
    hipLaunchKernelExC(config: In<hipLaunchConfig_t>, stub: Handle, params: Params) {
        before submit(config.get().unwrap_or_default().stream);
        after launch(Launching::configured_stub(stub, config).params(params))
    }
    hipLaunchCooperativeKernelMultiDevice | hipExtLaunchMultiKernelMultiDevice(
        launches: In<hipLaunchParams>, count: Count<u32>, flags: u32
    ) { after launch_each(launches, count) }
    hipLaunchByPtr(stub: Handle) { after launch(Launching::obsolete(Kernel::Stub(stub), [0; 3])) }

    // Launches by handle. The `Ext` and `Hcc` forms count threads, and have C++ names too.
    hipModuleLaunchKernel(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params, extra: Extra
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared)
                .params(params).extra(extra)
        )
    }
    hipModuleLaunchCooperativeKernel(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u32, on: RawStream,
        params: Params
    ) {
        before submit(on);
        after launch(
            Launching::new(Kernel::Handle(f), [x, y, z], [bx, by, bz], shared).params(params)
        )
    }
    hipDrvLaunchKernelEx(config: In<HIP_LAUNCH_CONFIG>, f: Handle, params: Params, extra: Extra) {
        before submit(config.get().unwrap_or_default().hStream);
        after launch(Launching::configured(f, config).params(params).extra(extra))
    }
    hipModuleLaunchCooperativeKernelMultiDevice(
        launches: In<hipFunctionLaunchParams>, count: Count<u32>, flags: u32
    ) { after launch_each(launches, count) }
    hipExtModuleLaunchKernel
    | _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u64, on: RawStream,
        params: Params, extra: Extra, start: Handle, stop: Handle, flags: u32
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(
            Launching::threads(f, [x, y, z], [bx, by, bz], shared).params(params).extra(extra)
        );
        after order(EventRecord, Some(on), stop)
    }
    hipHccModuleLaunchKernel
    | _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_(
        f: Handle, x: u32, y: u32, z: u32, bx: u32, by: u32, bz: u32, shared: u64, on: RawStream,
        params: Params, extra: Extra, start: Handle, stop: Handle
    ) {
        before submit(on);
        after order(EventRecord, Some(on), start);
        after launch(
            Launching::threads(f, [x, y, z], [bx, by, bz], shared).params(params).extra(extra)
        );
        after order(EventRecord, Some(on), stop)
    }
}
