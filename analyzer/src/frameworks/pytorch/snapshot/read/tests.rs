use memtrace_format::Line;
use serde_json::{Value, json};

use super::*;
use crate::base::units::MIB;

fn pickled(value: &Value) -> Vec<u8> {
    let text =
        |text: &str| [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat();
    match value {
        Value::Null => b"N".to_vec(),
        Value::Bool(truth) => vec![0x89 - u8::from(*truth)],
        Value::Number(n) => [&[0x8a, 8][..], &n.as_i64().unwrap().to_le_bytes()].concat(),
        Value::String(string) => text(string),
        Value::Array(items) => {
            [b"](", &items.iter().flat_map(pickled).collect::<Vec<_>>()[..], b"e"].concat()
        }
        Value::Object(pairs) => {
            let pairs = pairs.iter().flat_map(|(key, value)| [text(key), pickled(value)].concat());
            [b"}(", &pairs.collect::<Vec<_>>()[..], b"u"].concat()
        }
    }
}

fn try_read(snapshot: Value) -> Result<Vec<Record>> {
    read(&[b"\x80\x02", &pickled(&snapshot)[..], b"."].concat()).map(|(_, records)| records)
}

/// Each record about memory as `time tag address size`, in MiB.
fn memory_records(snapshot: Value) -> Vec<String> {
    let describe = |record: Record| {
        let (tag, ptr, size) = match &record {
            Record::Alloc(it) => ("alloc", it.ptr, it.size),
            Record::Free(it) => ("free", it.ptr, 0),
            Record::Unmap(it) => ("unmap", it.ptr, it.size),
            Record::Tensor(it) => ("tensor", it.ptr, it.size),
            Record::TensorFree(it) => ("tensor_free", it.ptr, 0),
            Record::Note(it) if it.what == "exact totals" => return Some("inexact".into()),
            _ => return None,
        };
        Some(format!("{} {tag} {} {}", record.time()?, ptr.0 / MIB, size / MIB))
    };
    try_read(snapshot).unwrap().into_iter().filter_map(describe).collect()
}

fn segment(address: u64, expandable: bool, blocks: &[(u64, &str)]) -> Value {
    let block = |&(size, state): &(u64, &str)| json!({"size": size * MIB, "state": state});
    json!({
        "address": address * MIB,
        "total_size": blocks.iter().map(|block| block.0 * MIB).sum::<u64>(),
        "is_expandable": expandable,
        "blocks": blocks.iter().map(block).collect::<Vec<_>>(),
    })
}

fn entry(action: &str, address: u64, size: u64) -> Value {
    json!({"action": action, "addr": address * MIB, "size": size * MIB})
}

#[test]
fn the_state_before_the_history_is_worked_out_backwards() {
    let history = [
        entry("free_requested", 100, 11),
        entry("free_completed", 100, 11),
        entry("segment_free", 200, 30),
        entry("alloc", 100, 5),
    ];
    let blocks = [(5, "active_allocated"), (7, "inactive"), (8, "active_allocated")];
    let snapshot = json!({"segments": [segment(100, false, &blocks)], "device_traces": [history]});
    let expected = [
        "0 alloc 100 20",
        "0 alloc 200 30",
        "0 tensor 100 12", // 11 MiB were asked for, and the rest was too small to split off.
        "0 tensor 112 8",
        "1 tensor_free 100 0",
        "3 free 200 0",
        "4 tensor 100 5",
    ];
    assert_eq!(memory_records(snapshot), expected);
}

#[test]
fn a_mapped_range_can_be_unmapped_in_part() {
    let history = [entry("segment_map", 100, 60), entry("segment_unmap", 120, 40)];
    let segments = [segment(100, true, &[(20, "inactive")])];
    assert_eq!(
        memory_records(json!({"segments": segments, "device_traces": [history]})),
        ["1 alloc 100 20", "1 alloc 120 40", "2 unmap 120 40", "2 free 120 0"]
    );
}

#[test]
fn a_history_with_entries_missing_is_called_inexact() {
    let segments = [segment(100, false, &[(20, "inactive")])];
    let snapshot = json!({"segments": segments, "device_traces": [[entry("alloc", 100, 5)]]});
    assert_eq!(memory_records(snapshot)[0], "inexact");
}

#[test]
fn native_frames_stay_only_below_the_innermost_python_frame() {
    let frames = [
        ("torch::unwind::unwind()", "??", 0),
        ("at::empty(long)", "Empty.cpp", 12),
        ("forward", "<cell 3>", 7),
        ("_PyEval_EvalFrameDefault", "/usr/src/ceval.c", 99),
        ("_start", "python3.11", 4224),
        ("torch::autograd::call()", "", 0),
        ("<module>", "train.py", 30),
    ];
    let frames =
        frames.map(|(name, file, line)| json!({"name": name, "filename": file, "line": line}));
    // The layout of PyTorch 2.0, with no dict around the segments.
    let block = json!({"size": 512, "state": "active_allocated", "history": [{"frames": frames}]});
    let records = try_read(json!([{"address": 0, "total_size": 512, "blocks": [block]}])).unwrap();
    let mut line = Vec::new();
    records.iter().filter(|it| matches!(it, Record::Stack(_))).for_each(|it| it.write(&mut line));
    let stack: Value = serde_json::from_slice(&line).unwrap();
    assert_eq!(stack["frames"], json!([[1, "0x0"], [2, "0x7"], [4, "0x1e"]]));
}

#[test]
fn what_is_no_snapshot_is_refused_with_the_reason() {
    for (snapshot, reason) in [
        (json!({"weights": [1]}), "it has no `segments`"),
        (json!(7), "a dict with `segments` was expected"),
        (json!([]), "no segments and no history"),
        (json!([{"address": 0, "total_size": -5}]), "segment 0: `total_size` is -5"),
        (json!([{"address": 0, "total_size": 1, "blocks": [{"size": 2}]}]), "larger than it is"),
        (json!({"segments": [], "device_traces": [[{"action": "alloc"}]]}), "it has no `addr`"),
    ] {
        let error = format!("{:#}", try_read(snapshot).unwrap_err());
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_small_file_that_describes_a_vast_history_is_refused() {
    let repeat = |slot: u8| [b'h', slot].repeat(2000);
    let entry = pickled(&entry("alloc", 1, 1));
    let trace = [&b"]("[..], &entry, b"q\0", &repeat(0), b"eq\x01"].concat();
    let [segments, traces] = ["segments", "device_traces"].map(|key| pickled(&json!(key)));
    let file = [&b"}("[..], &segments, b"]", &traces, b"](", &trace, &repeat(1), b"eu."].concat();
    assert!(format!("{:#}", read(&file).unwrap_err()).contains("repeats shared objects"));
}
