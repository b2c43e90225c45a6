//! What the process started with, taken before the program can change it.

use std::io::Write;
use std::path::PathBuf;

use memtrace_format::run;
use once_cell::race::OnceBox;

use crate::host::{self, FileStatus};

pub(crate) struct Origin {
    /// The id of the process tree.
    pub tree: String,
    /// Where the tree's first process started.
    pub folder: PathBuf,
    stderr: Option<(u64, u64)>,
}

pub(crate) fn get() -> &'static Origin {
    static ORIGIN: OnceBox<Origin> = OnceBox::new();
    let inherited = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    ORIGIN.get_or_init(|| {
        let tree = inherited(run::ID_VARIABLE).map(|id| id.to_string_lossy().into_owned());
        let folder = tree.as_ref().and_then(|_| inherited(run::FOLDER_VARIABLE)).map(PathBuf::from);
        Box::new(Origin {
            tree: tree.unwrap_or_else(run::new_id),
            folder: folder.or_else(|| std::env::current_dir().ok()).unwrap_or_default(),
            stderr: stderr_identity(),
        })
    })
}

fn stderr_identity() -> Option<(u64, u64)> {
    FileStatus::of(libc::STDERR_FILENO).map(|status| status.identity)
}

/// Prints one line on stderr, unless the program has closed it: descriptor 2 may be its data now.
/// Never allocates.
pub(crate) fn say(message: std::fmt::Arguments) {
    let mut buffer = [0; 1024];
    let mut rest = &mut buffer[..1023];
    // A longer message is cut.
    let _ = write!(rest, "memtrace: {message}");
    let length = 1023 - rest.len();
    buffer[length] = b'\n';
    if get().stderr.is_some() && get().stderr == stderr_identity() {
        // SAFETY: the bytes are in `buffer`.
        let write = || match unsafe { libc::write(2, buffer.as_ptr().cast(), length + 1) } {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(()),
        };
        // There is nowhere else to report a failure.
        let _ = host::uncancelled(|| host::without_write_signals(write));
    }
}
