//! Why recording stops.

use std::{fmt, io};

#[derive(Debug)]
pub(crate) enum Failure {
    Io(io::Error),
    Deleted,
    Truncated,
    Overwritten,
    Closed,
    /// What must be kept of the folded stretch no longer fits.
    OverBudget,
    /// A panic in the shim, with its message.
    Bug(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => write!(f, "the log could not be written: {error}"),
            Self::Deleted => write!(f, "the log was deleted"),
            Self::Truncated => write!(f, "the log was truncated"),
            Self::Overwritten => write!(f, "something else wrote to the log"),
            Self::Closed => write!(f, "the program closed the log, and it could not be reopened"),
            Self::OverBudget => {
                write!(f, "the live blocks and their stacks no longer fit in MEMTRACE_MAX_SIZE")
            }
            Self::Bug(message) => write!(f, "a bug in memtrace: {message}"),
        }
    }
}
