//! Where each CPython version keeps the fields that we read, in a 64-bit build with the GIL.
//!
//! Every number is an `offsetof` in that version's headers. A new version is one more constant.

use super::lines::LineFormat;

/// Offsets that all supported versions share.
pub(super) mod common {
    pub const OBJECT_TYPE: usize = 8;
    pub const OBJECT_SIZE: usize = 16;
    pub const BYTES_DATA: usize = 32;
    pub const CELL_CONTENT: usize = 16;
    pub const STRING_STATE: usize = 32;
    pub const TYPE_NAME: usize = 24;
    pub const TYPE_BASIC_SIZE: usize = 32;
    pub const TYPE_DEALLOC: usize = 48;
    pub const THREAD_INTERPRETER: usize = 16;
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// `PyThreadState.frame`, `.cframe` or `.current_frame`.
    pub thread_frame: usize,
    /// `_PyCFrame.current_frame`, where the thread reaches its frame through one.
    pub cframe_frame: Option<usize>,
    pub calls: Calls,
    /// `PyInterpreterState.gc.collecting`.
    pub collecting: usize,
    pub frame: FrameLayout,
    pub code: CodeLayout,
    /// `sizeof(PyASCIIObject)` and `sizeof(PyCompactUnicodeObject)`.
    pub string_headers: (usize, usize),
    pub tuple_items: usize,
}

#[derive(Clone, Copy)]
pub(super) struct FrameLayout {
    pub previous: usize,
    pub code: usize,
    pub position: Position,
    pub locals: usize,
}

/// How a frame tells which instruction it is at.
#[derive(Clone, Copy)]
pub(super) enum Position {
    /// An `int` that counts units of this many bytes.
    Index { at: usize, unit: i32 },
    /// A pointer into the bytecode, which follows the code object's fixed part.
    Pointer { at: usize },
}

/// How frames divide among the calls of the C evaluator, and what those keep on the native stack.
#[derive(Clone, Copy)]
pub(super) enum Calls {
    /// A call for each frame, with nothing to find it by.
    Unmarked,
    /// Each call links a `CFrame` into a list that starts at `head` in the thread. It runs frames
    /// up to one whose `is_entry` is set, or only one where there is no such flag.
    Listed { head: usize, previous: usize, is_entry: Option<usize> },
    /// Each call keeps a placeholder frame, known by its `owner`, outside the frames that it runs.
    Placeholder { owner: usize },
}

/// `FRAME_OWNED_BY_CSTACK`, or from 3.14 `FRAME_OWNED_BY_INTERPRETER`.
pub(super) const PLACEHOLDER_OWNER: u8 = 3;

#[derive(Clone, Copy)]
pub(super) struct CodeLayout {
    /// `PyCode_Type.tp_basicsize`. A build with another size has another layout.
    pub size: usize,
    pub file: usize,
    pub name: usize,
    pub first_line: usize,
    pub argument_count: usize,
    pub local_names: usize,
    pub lines: usize,
    pub line_format: LineFormat,
    /// `_co_firsttraceable`: a frame before this instruction is still being set up.
    pub first_traceable: Option<usize>,
    pub cells: Option<CellLayout>,
}

/// `co_cell2arg`, `co_cellvars` and `co_nlocals`.
#[derive(Clone, Copy)]
pub(super) struct CellLayout {
    pub arguments: usize,
    pub names: usize,
    pub local_count: usize,
}

const V3_9: Layout = Layout {
    thread_frame: 24,
    cframe_frame: None,
    calls: Calls::Unmarked,
    collecting: 816,
    frame: FrameLayout {
        previous: 24,
        code: 32,
        position: Position::Index { at: 104, unit: 1 },
        locals: 360,
    },
    code: CodeLayout {
        size: 176,
        file: 104,
        name: 112,
        first_line: 40,
        argument_count: 16,
        local_names: 72,
        lines: 120,
        line_format: LineFormat::Increments,
        first_traceable: None,
        cells: Some(CellLayout { arguments: 96, names: 88, local_count: 28 }),
    },
    string_headers: (48, 72),
    tuple_items: 24,
};

const V3_10: Layout = Layout {
    calls: Calls::Listed { head: 48, previous: 8, is_entry: None },
    frame: FrameLayout { position: Position::Index { at: 96, unit: 2 }, locals: 352, ..V3_9.frame },
    code: CodeLayout { line_format: LineFormat::Ranges, ..V3_9.code },
    ..V3_9
};

const V3_11: Layout = Layout {
    thread_frame: 56,
    cframe_frame: Some(8),
    calls: Calls::Listed { head: 56, previous: 16, is_entry: Some(68) },
    collecting: 848,
    frame: FrameLayout {
        previous: 48,
        code: 32,
        position: Position::Pointer { at: 56 },
        locals: 72,
    },
    code: CodeLayout {
        size: 184,
        file: 112,
        name: 120,
        first_line: 72,
        argument_count: 56,
        local_names: 96,
        lines: 136,
        line_format: LineFormat::Locations,
        first_traceable: Some(168),
        cells: None,
    },
    ..V3_10
};

const V3_12: Layout = Layout {
    cframe_frame: Some(0),
    calls: Calls::Placeholder { owner: 70 },
    collecting: 312,
    frame: FrameLayout { previous: 8, code: 0, ..V3_11.frame },
    code: CodeLayout {
        size: 192,
        first_line: 68,
        argument_count: 52,
        first_traceable: Some(176),
        ..V3_11.code
    },
    string_headers: (40, 56),
    ..V3_11
};

const V3_13: Layout = Layout {
    thread_frame: 72,
    cframe_frame: None,
    collecting: 7600,
    code: CodeLayout { size: 200, first_traceable: Some(184), ..V3_12.code },
    ..V3_12
};

const V3_14: Layout = Layout {
    calls: Calls::Placeholder { owner: 74 },
    frame: FrameLayout { locals: 80, ..V3_13.frame },
    code: CodeLayout { size: 208, first_traceable: Some(192), ..V3_13.code },
    tuple_items: 32,
    ..V3_13
};

const V3_15: Layout = Layout { collecting: 7512, ..V3_14 };

pub(super) const SUPPORTED: &str = "3.9 to 3.15";

/// The layout for a version such as `3.12.1`. Alphas and betas have none: theirs still changes.
pub(super) fn of_version(version: &str) -> Option<Layout> {
    let (minor, rest) = version.strip_prefix("3.")?.split_once('.')?;
    match minor {
        _ if rest.contains(['a', 'b']) => None,
        "9" => Some(V3_9),
        "10" => Some(V3_10),
        "11" => Some(V3_11),
        "12" => Some(V3_12),
        "13" => Some(V3_13),
        "14" => Some(V3_14),
        "15" => Some(V3_15),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::of_version;

    #[test]
    fn only_settled_layouts_are_known() {
        for known in ["3.9.0", "3.12.3+", "3.14.0rc1", "3.15.1"] {
            assert!(of_version(known).is_some(), "{known}");
        }
        for unknown in ["2.7.18", "3.8.18", "3.1.4", "3.14.0b2", "3.16.0", "3.110.0", ""] {
            assert!(of_version(unknown).is_none(), "{unknown}");
        }
    }
}
