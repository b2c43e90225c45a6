//! Sites and tags of stacks that are written out by hand. `tests/inputs/` has real programs.

use std::sync::Arc;

use memtrace_format::{Code, CodeId, Header, Module, Place, Stack, StackId, Symbol};

use super::tags::StackTags;
use super::*;

const TORCH: &str = "/env/lib/python3.11/site-packages/torch";

/// Frames are innermost first: `FILE.py:LINE FUNCTION [CLASS]` or `MODULE+OFFSET [FUNCTION]`.
/// A named native frame is at the line that equals its offset.
fn define(options: Options, written: &[&[&str]]) -> (Stacks, Vec<StackId>) {
    let header = Header { cwd: "/job".into(), ..Header::default() };
    let mut stacks = Stacks::new(Arc::new(Symbolizer::new(options)), &header);
    let mut codes = (1..).map(CodeId);
    let mut ids = Vec::new();
    for (id, frames) in (1..).map(StackId).zip(written) {
        let frames =
            frames.iter().zip(&mut codes).map(|(text, id)| define_frame(&mut stacks, text, id));
        let frames = frames.collect();
        stacks.define(&Stack { id, frames }.into());
        ids.push(id);
    }
    (stacks, ids)
}

fn define_frame(stacks: &mut Stacks, text: &str, id: CodeId) -> (CodeId, Place) {
    let text = text.replace("$TORCH", TORCH);
    let mut words = text.split(' ');
    let (place, function) = (words.next().unwrap(), words.next());
    let (path, number) = place.rsplit_once([':', '+']).unwrap();
    let number: u32 = number.parse().unwrap();
    if place.contains(':') {
        let (function, class) = (function.unwrap().into(), words.next().unwrap_or_default().into());
        stacks.define(&Code { id, function, file: path.into(), class }.into());
    } else {
        stacks.define(&Module { id, path: path.into(), build_id: "ab".into() }.into());
        if let Some(function) = function {
            let symbol = Symbol {
                module: path.into(),
                build_id: "ab".into(),
                offset: Place(number.into()),
                functions: vec![function.into()],
                files: vec!["/job/app.c".into()],
                lines: vec![number],
            };
            stacks.define(&symbol.into());
        }
    }
    (id, Place(number.into()))
}

fn labels(written: &[&[&str]]) -> Vec<String> {
    let (stacks, ids) = define(crate::frameworks::symbol_options(), written);
    labels_of(&stacks, &ids)
}

fn labels_of(stacks: &Stacks, allocating: &[StackId]) -> Vec<String> {
    let sites = Sites::build(stacks, allocating);
    allocating.iter().map(|&id| sites.get(sites.of(id)).label.clone()).collect()
}

#[test]
fn a_site_is_the_first_frame_outside_torch_generated_code_and_the_standard_library() {
    let found = labels(&[
        &["$TORCH/lib/libc10_cuda.so+1", "$TORCH/nn/linear.py:5 forward", "train.py:19 main"],
        &["/env/lib/python3.11/copy.py:7 deepcopy", "train.py:19 main"],
        &["/tmp/torchinductor_me/ab/cab.py:40 call", "train.py:19 main"],
        &["/src/pytorch/torch/optim/adam.py:9 step", "/home/me/torch/train.py:3 main"],
    ]);
    assert_eq!(found[..3], ["train.py:19 in main"; 3]);
    assert_eq!(found[3], "train.py:3 in main");
}

#[test]
fn two_lines_of_a_package_are_two_sites_called_from_the_users_line() {
    let (stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["/env/site-packages/kit/cache.py:4 keep", "train.py:9 main"],
            &["/env/site-packages/kit/cache.py:8 keep", "train.py:9 main"],
            &["/env/site-packages/kit/cache.py:8 keep", "train.py:12 main"],
        ],
    );
    let sites = Sites::build(&stacks, &ids);
    let called_from = |id| sites.get(sites.of(id)).called_from.as_ref().map(Frame::to_string);

    assert_ne!(sites.of(ids[0]), sites.of(ids[1]));
    assert_eq!(sites.of(ids[1]), sites.of(ids[2]));
    assert_eq!(called_from(ids[0]).unwrap(), "train.py:9 in main");
    assert_eq!(called_from(ids[1]), None);
    assert_eq!(stacks.called_from(ids[2]).unwrap().line, Some(12));
}

#[test]
fn a_setting_skips_packages_paths_and_functions() {
    let written: &[&[&str]] = &[
        &["/env/site-packages/kit/cache.py:4 keep", "train.py:1 main"],
        &["/job/helpers/gpu.py:4 zeros", "train.py:2 main"],
        &["/job/app+7 pool::take", "/job/app+3 main"],
    ];
    let skip_prefixes = ["kit", "/job/helpers", "pool::"].map(String::from).into();
    let (stacks, ids) =
        define(Options { skip_prefixes, ..crate::frameworks::symbol_options() }, written);
    assert_eq!(
        labels_of(&stacks, &ids),
        ["train.py:1 in main", "train.py:2 in main", "app.c:3 in main"]
    );
}

#[test]
fn in_backward_the_site_is_the_node_under_the_line_that_called_backward() {
    let node = "$TORCH/lib/libtorch_cpu.so+1 torch::autograd::generated::AddmmBackward0::apply";
    let engine = "$TORCH/lib/libtorch_cpu.so+2 torch::autograd::Engine::evaluate_function";
    let (mut stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["$TORCH/_tensor.py:6 backward", "train.py:20 main"],
            &[node, engine, "/lib/libc.so.6+1"],
            &[engine, "/lib/libc.so.6+1"],
            &["train.py:7 backward", engine],
        ],
    );
    let joined: Vec<_> = ids[1..].iter().map(|&inner| stacks.whole(inner, ids[0])).collect();

    assert_eq!(
        labels_of(&stacks, &joined),
        [
            "AddmmBackward0 from train.py:20 in main",
            "autograd engine from train.py:20 in main",
            "train.py:7 in backward"
        ]
    );
    assert_eq!(labels_of(&stacks, &ids[1..2]), ["AddmmBackward0"]);
    assert_eq!(stacks.whole(ids[1], ids[0]), joined[0]);
    assert_eq!(stacks.frames(joined[0]).len(), 4);
    assert!(stacks.has_python(joined[0]) && !stacks.has_python(ids[1]));
}

#[test]
fn a_library_that_allocates_for_itself_has_a_site_apart_from_the_users_line() {
    let line = "train.py:9 forward Block";
    let linear = "$TORCH/nn/linear.py:5 forward Linear";
    let (stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["$TORCH/lib/libtorch_cuda.so+1 at::cuda::getCurrentCUDABlasHandle", linear, line],
            &["/lib/libnccl.so.2+1", line],
            &[
                "$TORCH/lib/libc10_cuda.so+1 DeviceCachingAllocator::malloc",
                linear,
                "train.py:3 main",
            ],
            &["/env/site-packages/cupy/cuda/memory.so+1", "train.py:4 main"],
        ],
    );
    let tags: Vec<_> = ids.iter().map(|&id| stacks.tags(id)).collect();

    assert_eq!(
        labels_of(&stacks, &ids[..2]),
        ["cublas for train.py:9 in forward", "nccl for train.py:9 in forward"]
    );
    assert!(tags[0].workspace && tags[1].communication && !tags[1].workspace);
    assert_eq!(tags[0].module_class.as_deref(), Some("Block"));
    let segment = StackTags {
        framework_pool: true,
        module_class: Some("Linear".into()),
        ..StackTags::default()
    };
    assert_eq!(tags[2], segment);
    assert_eq!(tags[3].opaque_pool, Some("CuPy"));
}

#[test]
fn a_function_that_only_allocates_for_several_callers_is_a_wrapper() {
    let found = labels(&[
        &["/job/app+1 cudaMalloc", "/job/app+2 grab", "/job/app+3 fetch", "/job/app+10 load"],
        &["/job/app+1 cudaMalloc", "/job/app+2 grab", "/job/app+3 fetch", "/job/app+20 solve"],
    ]);
    assert_eq!(found, ["app.c:10 in load", "app.c:20 in solve"]);
}

#[test]
fn a_function_with_one_caller_is_a_wrapper_only_if_its_name_says_nothing_else() {
    let found = labels(&[
        &["/job/app+1 alloc_weights", "/job/app+10 main"],
        &["/job/app+2 my_alloc", "/job/app+20 main"],
        &["/job/app+3 checkedCudaMalloc", "/job/app+30 main"],
        &["/job/app+4 xalloc", "/job/app+5 Buffer::Buffer", "/job/app+40 main"],
    ]);
    assert_eq!(
        found,
        ["app.c:1 in alloc_weights", "app.c:20 in main", "app.c:30 in main", "app.c:40 in main"]
    );
}

#[test]
fn a_function_that_does_more_is_no_wrapper_though_it_is_called_twice() {
    let (stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["/job/app+1 step", "/job/app+10 main"],
            &["/job/app+1 step", "/job/app+20 main"],
            &["/job/app+5 cudaLaunchKernel", "/job/app+2 step", "/job/app+20 main"],
        ],
    );
    assert_eq!(labels_of(&stacks, &ids[..2]), ["app.c:1 in step", "app.c:1 in step"]);
}

#[test]
fn a_constructor_that_also_clears_its_block_is_a_wrapper() {
    let (stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["/job/app+1 core::Grid<float>::Grid", "/job/app+10 core::solve"],
            &["/job/app+1 core::Grid<float>::Grid", "/job/app+20 core::solve"],
            &["/job/app+2 core::Grid<float>::Grid", "/job/app+20 core::solve"],
        ],
    );
    assert_eq!(
        labels_of(&stacks, &ids[..2]),
        ["app.c:10 in core::solve", "app.c:20 in core::solve"]
    );
}

#[test]
fn with_no_symbols_the_site_is_where_the_stacks_part() {
    // Offsets 1 and 2 are a static runtime, and 3 is the program's own wrapper.
    let found = labels(&[
        &["/job/app+1", "/job/app+2", "/job/app+3", "/job/app+16", "/job/app+90"],
        &["/job/app+1", "/job/app+2", "/job/app+3", "/job/app+32", "/job/app+91"],
        &["/job/app+1", "/job/app+2", "/job/app+48", "/job/app+92"],
    ]);
    assert_eq!(found, ["app+0x10", "app+0x20", "app+0x30"]);
}

#[test]
fn with_no_symbols_a_function_that_does_much_more_is_no_wrapper() {
    let (stacks, ids) = define(
        crate::frameworks::symbol_options(),
        &[
            &["/job/app+1", "/job/app+90"],
            &["/job/app+1", "/job/app+97"],
            &["/job/app+2", "/job/app+90"],
            &["/job/app+2", "/job/app+97"],
            &["/job/app+3", "/job/app+90"],
            &["/job/app+3", "/job/app+97"],
        ],
    );
    assert_eq!(labels_of(&stacks, &ids[..2]), ["app+0x1", "app+0x1"]);
}

#[test]
fn with_no_lines_each_call_of_an_unrolled_loop_is_one_site() {
    let turns = (0..12).flat_map(|turn| [256 + 50 * turn, 272 + 50 * turn]);
    let calls: Vec<_> = [16].into_iter().chain(turns).map(|at| format!("/job/app+{at}")).collect();
    let stacks: Vec<_> = calls.iter().map(|call| ["/job/app+1", call]).collect();
    let found = labels(&stacks.iter().map(|stack| &stack[..]).collect::<Vec<_>>());

    assert_eq!(found[0], "app+0x10");
    assert_eq!(found[1..], ["app+0x100", "app+0x110"].repeat(12));
}

#[test]
fn recursion_does_not_split_a_site_without_end() {
    let path =
        |bits: u32| (0..8).map(move |bit| ["/job/app+2", "/job/app+3"][(bits >> bit & 1) as usize]);
    let stacks: Vec<Vec<_>> =
        (0..256).map(|bits| ["/job/app+1"].into_iter().chain(path(bits)).collect()).collect();
    let mut found = labels(&stacks.iter().map(Vec::as_slice).collect::<Vec<_>>());
    found.sort();
    found.dedup();
    assert_eq!(found, ["app+0x1"]);
}

#[test]
fn a_launch_belongs_to_the_line_with_the_chevrons() {
    let stack = [
        "/job/app+1 cudaLaunchKernel<char>",
        "/job/app+2 __device_stub__Z5scalePf",
        "/job/app+3 scale",
        "/job/app+4 main",
    ];
    let (stacks, ids) = define(crate::frameworks::symbol_options(), &[&stack]);
    assert_eq!(stacks.user_frame(ids[0]).unwrap().to_string(), "app.c:4 in main");
}

#[test]
fn labels_grow_only_until_they_differ() {
    let found = labels(&[
        &["a/model.py:3 forward"],
        &["b/model.py:3 forward"],
        &["b/model.py:4 forward"],
        &[],
    ]);
    assert_eq!(
        found,
        [
            "a/model.py:3 in forward",
            "b/model.py:3 in forward",
            "model.py:4 in forward",
            "unknown site"
        ]
    );
}

#[test]
fn frames_leave_out_the_shim_the_interpreter_and_the_start_up_code() {
    let stack = [
        "/lib/libmemtrace.so+1",
        "/job/ext.so+16",
        "/lib/libffi.so.8+1",
        "/bin/python3.11+1",
        "train.py:2 main",
        "/lib/libc.so.6+1",
    ];
    let (stacks, ids) = define(crate::frameworks::symbol_options(), &[&stack]);
    let frames: Vec<_> = stacks.frames(ids[0]).iter().map(Frame::to_string).collect();

    assert_eq!(frames, ["ext.so+0x10", "train.py:2 in main"]);
    let [(what, why)] = &stacks.notes()[..] else { panic!("{:?}", stacks.notes()) };
    assert_eq!(what, "functions and lines in ext.so");
    assert!(why.starts_with("/job/ext.so is not on this machine"), "{why}");
}

#[test]
fn a_stripped_frame_shows_its_module_and_offset_in_json_and_reads_back() {
    let frame = Frame { module: Some("/job/app".into()), offset: Some(0x11c9), ..Frame::default() };
    let json = serde_json::to_value(&frame).unwrap();

    assert_eq!(json["function"], "app+0x11c9");
    assert_eq!(serde_json::from_value::<Frame>(json).unwrap(), frame);
}
