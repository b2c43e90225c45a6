//! A file that replaces an older one only once it is whole.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

pub(crate) fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file that is yet to get its name. With no `permissions`, it has those of any new file.
fn draft_in(folder: &Path, permissions: Option<Permissions>) -> io::Result<NamedTempFile> {
    let at_most = permissions.clone().unwrap_or(Permissions::from_mode(0o666));
    let draft = tempfile::Builder::new().permissions(at_most).tempfile_in(folder)?;
    if let Some(permissions) = permissions {
        // This only gives back what the umask took, and some file systems have no modes.
        _ = draft.as_file().set_permissions(permissions);
    }
    Ok(draft)
}

/// Writing never fails, so that an observer can do it: `finish` gives the first error.
pub(crate) struct Destination {
    path: PathBuf,
    out: BufWriter<File>,
    /// The draft, and the name that it will take. A pipe or a device is written directly.
    draft: Option<(TempPath, PathBuf)>,
    error: Option<io::Error>,
}

impl Destination {
    pub fn create(path: &Path) -> Result<Self> {
        Self::with_mode(path, None)
    }

    /// With no `mode`, it keeps that of the file that it replaces.
    pub fn with_mode(path: &Path, mode: Option<u32>) -> Result<Self> {
        let (file, draft) = Self::open(path, mode).with_context(|| cannot_write(path))?;
        let out = BufWriter::with_capacity(1 << 16, file);
        Ok(Self { path: path.to_owned(), out, draft, error: None })
    }

    fn open(path: &Path, mode: Option<u32>) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
        if is_stdout(path) || path == Path::new("/dev/stdout") {
            return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
        }
        if path.exists() && !path.is_file() {
            return Ok((File::create(path)?, None));
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Asked here, because the draft's own error would name the draft.
        folder.metadata()?;
        let older = target.metadata().ok().map(|older| older.permissions());
        let (file, draft) =
            draft_in(folder, mode.map(Permissions::from_mode).or(older))?.into_parts();
        Ok((file, Some((draft, target))))
    }

    pub fn put(&mut self, bytes: &[u8]) {
        if self.error.is_none() {
            self.error = self.out.write_all(bytes).err();
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let written = self.error.map_or_else(|| self.out.flush(), Err);
        let named = written.and_then(|()| match self.draft {
            Some((draft, target)) => draft.persist(target).map_err(|failure| failure.error),
            None => Ok(()),
        });
        match named {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            named => named.with_context(|| cannot_write(&self.path)),
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", if is_stdout(path) { Path::new("stdout") } else { path }.display())
}
