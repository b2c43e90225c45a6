//! The files of `torch.cuda.memory._dump_snapshot`, in both directions.

mod read;
mod write;

use crate::input::foreign::Format;

pub(crate) use write::write;

pub(in crate::frameworks) const FORMAT: Format =
    Format { recognises: read::recognises, read: read::read };
