//! `memtrace-analyze shim-path`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

use super::output::Output;
use crate::render::text::page::{Document, Page};

const SHIM: &str = "libmemtrace.so";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct ShimPath {
    path: PathBuf,
}

impl Document for ShimPath {
    fn draw(&self, page: &mut Page) {
        page.line(self.path.to_string_lossy());
    }
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    args.output.print(&ShimPath { path: find()? })
}

/// The shim that was built or installed with this program: beside it, or in `../lib`.
pub(super) fn find() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find this program's own path")?;
    let folder = program.parent().unwrap_or(&program);
    let places = [folder.join(SHIM), folder.join("../lib").join(SHIM)];
    places.iter().find_map(|path| path.canonicalize().ok()).with_context(|| {
        format!(
            "{SHIM} is not in {} or in ../lib from there; build or install both",
            folder.display()
        )
    })
}
