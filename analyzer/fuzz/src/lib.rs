//! What the fuzz targets share.

/// Runs the whole analysis on a file with these bytes.
pub fn analyze(bytes: &[u8]) {
    // A folder of its own, since the reader looks at the files beside a log.
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, bytes).unwrap();
    if let Ok(report) = memtrace_analyze::analyze(&[path], &Default::default()) {
        assert!(!report.to_string().is_empty());
    }
}
