//! `memtrace-analyze diff OLD NEW`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::input::{Choice, Reading};
use super::output::{Format, Output, inputs_of};
use crate::render::html;
use crate::render::text::page::Page;
use crate::report::diff::{Diff, Profile};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier run's log, folder or snapshot
    old: PathBuf,
    /// The later run's
    new: PathBuf,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let Args { old, new, reading, choice, output } = args;
    let profile = |path| {
        let (session, settings) = reading.open(&[path], output.progress())?;
        output.ensure_not_input(inputs_of(&session).chain(reading.tuning.config.as_deref()))?;
        output.progress().watch(&session, || Profile::of(&session, &settings))
    };
    let mut diff = Diff::between(profile(old)?, profile(new)?);
    diff.apply(&choice.filter());
    if output.format() != Format::Html {
        return output.print(&diff);
    }
    let page = html::diff_page(&diff, &Page::plain(&diff))?;
    output.write(|out| out.write_all(page.as_bytes()))
}
