//! What a code object says about the frames that run it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::interpreter::Internals;
use super::layout::{Layout, Offset, common};
use super::lines::line_at;
use super::objects::Object;

/// What each event needs to know of a code object.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// A hash of its names and lines, so source that is compiled again gives no new stacks.
    pub identity: u64,
    /// The offset of its first real instruction.
    pub start: i32,
    /// For a function that is named like `forward`, the slot among a frame's locals of its first argument.
    receiver: Option<u32>,
    /// It is `forward(self, ...)`.
    is_plain_method: bool,
}

impl Summary {
    #[cold]
    pub(super) fn of(code: Object, internals: &Internals) -> Option<Self> {
        if !code.is_a(internals.code_type) {
            return None;
        }
        let layout = &internals.layout;
        let (function, file) = names(code, layout);
        let first_line: i32 = code.read(layout.code.first_line);
        let lines = code.follow(layout.code.lines)?;
        // Libraries patch a module with functions such as `lce_forward`.
        let is_forward = function.trim_end_matches("_impl").ends_with("forward");
        let first = is_forward.then(|| first_argument(code, layout)).flatten();
        Some(Self {
            identity: FxBuildHasher.hash_one((&function, file, first_line, lines.bytes())),
            start: layout.code.first_traceable.map_or(i32::MIN, |at| 2 * code.read::<i32>(at)),
            receiver: first.as_ref().map(|_| cell_of_self(code, layout).unwrap_or(0)),
            is_plain_method: function == "forward" && first.is_some_and(|name| name == "self"),
        })
    }

    /// The object whose `forward` this frame runs.
    #[inline]
    pub(super) fn receiver(&self, frame: Object, internals: &Internals) -> Option<Object> {
        // SAFETY: the slot is that of an argument or a cell of the frame's own code.
        let slot = unsafe { internals.layout.frame.locals.item(self.receiver? as usize) };
        let local = frame.follow(slot)?;
        let is_cell = local.is_a(internals.cell_type);
        let object = if is_cell { local.follow(common::CELL_CONTENT)? } else { local };
        // With other names it may as well be a tensor, or an autograd function's context.
        let is_module = || object.class().lineage().any(|class| class.name() == b"Module");
        (self.is_plain_method || is_module()).then_some(object)
    }
}

/// The function's name and its file.
pub(crate) fn names(code: Object, layout: &Layout) -> (String, String) {
    let text = |at| code.follow(at).map(|name| name.text(layout)).unwrap_or_default();
    (text(layout.code.name), text(layout.code.file))
}

/// The addresses of those objects.
pub(crate) fn names_and_constants(code: Object, layout: &Layout) -> Vec<usize> {
    let tuples = layout.code.names_and_constants.into_iter().filter_map(|at| code.follow(at));
    tuples.flat_map(|tuple| tuple.tuple_items(layout).to_vec()).collect()
}

pub(super) fn line(code: Object, offset: i32, layout: &Layout) -> u32 {
    let Some(table) = code.follow(layout.code.lines) else { return 0 };
    let first_line = code.read(layout.code.first_line);
    line_at(layout.code.line_format, table.bytes(), first_line, offset.max(0) as usize)
}

fn first_argument(code: Object, layout: &Layout) -> Option<String> {
    if code.read::<i32>(layout.code.argument_count) < 1 {
        return None;
    }
    Some(code.follow(layout.code.local_names)?.follow(layout.tuple_items)?.text(layout))
}

/// Before 3.11, an argument that a closure captures moves to a cell after the plain locals.
fn cell_of_self(code: Object, layout: &Layout) -> Option<u32> {
    let cells = layout.code.cells?;
    let arguments = code.follow(cells.arguments)?;
    let count: usize = code.follow(cells.names)?.read(common::OBJECT_SIZE);
    // SAFETY: `co_cell2arg` has an item for each of `co_cellvars`.
    let argument = |index| arguments.read::<isize>(unsafe { Offset::START.item(index) });
    let cell = (0..count).find(|&index| argument(index) == 0)?;
    Some(code.read::<u32>(cells.local_count) + cell as u32)
}
