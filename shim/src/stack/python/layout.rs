//! Where each CPython version keeps the fields that we read, in a 64-bit build with the GIL.
//!
//! Every number is an `offsetof` in that version's headers. A new version is one more constant.

use super::lines::LineFormat;

/// Where a field lies in its structure. Only this file can make one, so no other can be read.
#[derive(Clone, Copy)]
pub(crate) struct Offset(usize);

impl Offset {
    pub(crate) const START: Self = Self(0);

    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// One of the words of the array that starts here.
    ///
    /// # Safety
    /// The array has more than `index` items.
    #[inline]
    pub(crate) unsafe fn item(self, index: usize) -> Self {
        Self(self.0 + 8 * index)
    }
}

/// Offsets that all supported versions share.
pub(crate) mod common {
    use super::Offset;

    /// Bits of `tp_flags`.
    pub const MANAGED_DICT_FLAG: usize = 1 << 4;
    pub const HEAP_TYPE_FLAG: usize = 1 << 9;
    pub const STRING_FLAG: usize = 1 << 28;
    pub const DICT_FLAG: usize = 1 << 29;
    /// From the start of an instance.
    pub const MANAGED_DICT: isize = -24;

    pub const OBJECT_TYPE: Offset = Offset(8);
    pub const OBJECT_SIZE: Offset = Offset(16);
    pub const BYTES_DATA: Offset = Offset(32);
    pub const CELL_CONTENT: Offset = Offset(16);
    pub const STRING_STATE: Offset = Offset(32);
    pub const TYPE_NAME: Offset = Offset(24);
    pub const TYPE_BASIC_SIZE: Offset = Offset(32);
    pub const TYPE_DEALLOC: Offset = Offset(48);
    pub const TYPE_FLAGS: Offset = Offset(168);
    pub const TYPE_DICT_OFFSET: Offset = Offset(288);
    /// `ma_version_tag`, which up to 3.13 differs in every dict that was ever made.
    pub const DICT_VERSION: Offset = Offset(24);
    pub const DICT_KEYS: Offset = Offset(32);
    pub const DICT_VALUES: Offset = Offset(40);
    pub const TYPE_TRAVERSE: Offset = Offset(184);
    pub const TYPE_MEMBERS: Offset = Offset(240);
    pub const TYPE_BASE: Offset = Offset(256);
    pub const TYPE_DICT: Offset = Offset(264);
    pub const TYPE_GET: Offset = Offset(272);
    pub const TYPE_IS_GC: Offset = Offset(328);
    pub const THREAD_INTERPRETER: Offset = Offset(16);
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// `PyThreadState.frame`, `.cframe` or `.current_frame`.
    pub thread_frame: Offset,
    /// `_PyCFrame.current_frame`, where the thread reaches its frame through one.
    pub cframe_frame: Option<Offset>,
    pub calls: Calls,
    /// `PyInterpreterState.gc.collecting`.
    pub collecting: Offset,
    pub frame: FrameLayout,
    pub code: CodeLayout,
    /// `sizeof(PyASCIIObject)` and `sizeof(PyCompactUnicodeObject)`.
    pub string_headers: (Offset, Offset),
    pub tuple_items: Offset,
    pub dict: DictLayout,
    pub heap: HeapLayout,
}

/// What only a census reads.
#[derive(Clone, Copy)]
pub(crate) struct HeapLayout {
    /// A frame's `f_globals`.
    pub globals: Offset,
    /// `PyFrameObject.f_frame` and `gi_iframe`. Before 3.11 a frame object is itself the frame.
    pub inner_frames: Option<(Offset, Offset)>,
    /// `co_freevars`, before 3.11 put all names in one tuple.
    pub free_names: Option<Offset>,
    /// `func_code` and `func_closure`.
    pub function: (Offset, Offset),
    /// `ht_cached_keys`, which names the attributes of an instance that has no dict.
    pub shared_keys: Offset,
    pub bare_values: BareValues,
}

/// Where such an instance has its values.
#[derive(Clone, Copy)]
pub(crate) enum BareValues {
    Never,
    /// A pointer 32 bytes before it.
    Before,
    /// In place of its dict, with the lowest bit set.
    Tagged,
    /// After its fixed part.
    Inline,
}

#[derive(Clone, Copy)]
pub(crate) enum DictLayout {
    /// `dk_size` counts the index's slots, and every entry has a hash.
    Sized,
    /// `dk_log2_index_bytes` and `dk_kind` say both, and an instance may keep its dict before its
    /// own start. `values` is where `PyDictValues` has them.
    Compact { values: Offset },
}

#[derive(Clone, Copy)]
pub(crate) struct FrameLayout {
    pub previous: Offset,
    pub code: Offset,
    pub position: Position,
    pub locals: Offset,
}

/// How a frame tells which instruction it is at.
#[derive(Clone, Copy)]
pub(crate) enum Position {
    /// An `int` that counts units of this many bytes.
    Index { at: Offset, unit: i32 },
    /// A pointer into the bytecode, which follows the code object's fixed part.
    Pointer { at: Offset },
}

/// How frames divide among the calls of the C evaluator, and what those keep on the native stack.
#[derive(Clone, Copy)]
pub(crate) enum Calls {
    /// A call for each frame, with nothing to find it by.
    Unmarked,
    /// Each call links a `CFrame` into a list that starts at `head` in the thread. It runs frames
    /// up to one whose `is_entry` is set, or only one where there is no such flag.
    Listed { head: Offset, previous: Offset, is_entry: Option<Offset> },
    /// Each call keeps a placeholder frame, known by its `owner`, outside the frames that it runs.
    Placeholder { owner: Offset },
}

/// `FRAME_OWNED_BY_CSTACK`, or from 3.14 `FRAME_OWNED_BY_INTERPRETER`.
pub(crate) const PLACEHOLDER_OWNER: u8 = 3;

#[derive(Clone, Copy)]
pub(crate) struct CodeLayout {
    /// `PyCode_Type.tp_basicsize`. A build with another size has another layout.
    pub size: usize,
    pub file: Offset,
    pub name: Offset,
    pub first_line: Offset,
    pub argument_count: Offset,
    pub local_names: Offset,
    /// `co_names` and `co_consts`.
    pub names_and_constants: [Offset; 2],
    pub lines: Offset,
    pub line_format: LineFormat,
    /// `_co_firsttraceable`: a frame before this instruction is still being set up.
    pub first_traceable: Option<Offset>,
    pub cells: Option<CellLayout>,
}

/// `co_cell2arg`, `co_cellvars` and `co_nlocals`.
#[derive(Clone, Copy)]
pub(crate) struct CellLayout {
    pub arguments: Offset,
    pub names: Offset,
    pub local_count: Offset,
}

const V3_9: Layout = Layout {
    thread_frame: Offset(24),
    cframe_frame: None,
    calls: Calls::Unmarked,
    collecting: Offset(816),
    frame: FrameLayout {
        previous: Offset(24),
        code: Offset(32),
        position: Position::Index { at: Offset(104), unit: 1 },
        locals: Offset(360),
    },
    code: CodeLayout {
        size: 176,
        file: Offset(104),
        name: Offset(112),
        first_line: Offset(40),
        argument_count: Offset(16),
        local_names: Offset(72),
        names_and_constants: [Offset(64), Offset(56)],
        lines: Offset(120),
        line_format: LineFormat::Increments,
        first_traceable: None,
        cells: Some(CellLayout {
            arguments: Offset(96),
            names: Offset(88),
            local_count: Offset(28),
        }),
    },
    string_headers: (Offset(48), Offset(72)),
    tuple_items: Offset(24),
    dict: DictLayout::Sized,
    heap: HeapLayout {
        globals: Offset(48),
        inner_frames: None,
        free_names: Some(Offset(80)),
        function: (Offset(16), Offset(48)),
        shared_keys: Offset(864),
        bare_values: BareValues::Never,
    },
};

const V3_10: Layout = Layout {
    calls: Calls::Listed { head: Offset(48), previous: Offset(8), is_entry: None },
    frame: FrameLayout {
        position: Position::Index { at: Offset(96), unit: 2 },
        locals: Offset(352),
        ..V3_9.frame
    },
    code: CodeLayout { line_format: LineFormat::Ranges, ..V3_9.code },
    heap: HeapLayout { function: (Offset(48), Offset(72)), shared_keys: Offset(872), ..V3_9.heap },
    ..V3_9
};

const V3_11: Layout = Layout {
    thread_frame: Offset(56),
    cframe_frame: Some(Offset(8)),
    calls: Calls::Listed { head: Offset(56), previous: Offset(16), is_entry: Some(Offset(68)) },
    collecting: Offset(848),
    frame: FrameLayout {
        previous: Offset(48),
        code: Offset(32),
        position: Position::Pointer { at: Offset(56) },
        locals: Offset(72),
    },
    code: CodeLayout {
        size: 184,
        file: Offset(112),
        name: Offset(120),
        first_line: Offset(72),
        argument_count: Offset(56),
        local_names: Offset(96),
        names_and_constants: [Offset(32), Offset(24)],
        lines: Offset(136),
        line_format: LineFormat::Locations,
        first_traceable: Some(Offset(168)),
        cells: None,
    },
    dict: DictLayout::Compact { values: Offset(0) },
    heap: HeapLayout {
        globals: Offset(8),
        inner_frames: Some((Offset(24), Offset(80))),
        free_names: None,
        bare_values: BareValues::Before,
        ..V3_10.heap
    },
    ..V3_10
};

const V3_12: Layout = Layout {
    cframe_frame: Some(Offset(0)),
    calls: Calls::Placeholder { owner: Offset(70) },
    collecting: Offset(312),
    frame: FrameLayout { previous: Offset(8), code: Offset(0), ..V3_11.frame },
    code: CodeLayout {
        size: 192,
        first_line: Offset(68),
        argument_count: Offset(52),
        first_traceable: Some(Offset(176)),
        ..V3_11.code
    },
    string_headers: (Offset(40), Offset(56)),
    heap: HeapLayout {
        globals: Offset(24),
        inner_frames: Some((Offset(24), Offset(72))),
        shared_keys: Offset(880),
        bare_values: BareValues::Tagged,
        ..V3_11.heap
    },
    ..V3_11
};

const V3_13: Layout = Layout {
    thread_frame: Offset(72),
    cframe_frame: None,
    collecting: Offset(7600),
    code: CodeLayout { size: 200, first_traceable: Some(Offset(184)), ..V3_12.code },
    dict: DictLayout::Compact { values: Offset(8) },
    heap: HeapLayout { bare_values: BareValues::Inline, ..V3_12.heap },
    ..V3_12
};

const V3_14: Layout = Layout {
    calls: Calls::Placeholder { owner: Offset(74) },
    frame: FrameLayout { locals: Offset(80), ..V3_13.frame },
    code: CodeLayout { size: 208, first_traceable: Some(Offset(192)), ..V3_13.code },
    tuple_items: Offset(32),
    ..V3_13
};

const V3_15: Layout = Layout {
    collecting: Offset(7512),
    heap: HeapLayout { shared_keys: Offset(888), ..V3_14.heap },
    ..V3_14
};

pub(crate) const SUPPORTED: &str = "3.9 to 3.15";

/// The layout for a version such as `3.12.1`. Alphas and betas have none: theirs still changes.
pub(crate) fn of_version(version: &str) -> Option<Layout> {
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
