//! Words for the commands that memtrace suggests.

/// `word` as a shell must be given it.
pub(crate) fn quoted(word: &str) -> String {
    // Only a damaged log holds a NUL, which no shell can pass on.
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
