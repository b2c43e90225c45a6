//! Where a command's result goes, and in what form.

use std::fs::Metadata;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::input::Input;
use super::progress::Progress;
use crate::base::destination::Destination;
use crate::findings::Settings;
use crate::render::text::page::{Document, Page, WIDTH};
use crate::replay::Session;

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Html,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub(super) struct Output {
    /// The form of the result [default: text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write here, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    pub fn format(&self) -> Format {
        self.format.unwrap_or_default()
    }

    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn progress(&self) -> Progress {
        Progress::towards(self.path().unwrap_or(Path::new("-")))
    }

    /// The whole of a command that makes one document of one run.
    pub fn show<D: Document>(
        &self,
        input: &Input,
        make: impl FnOnce(&Session, &Settings) -> Result<D>,
    ) -> Result<ExitCode> {
        ensure!(self.format() != Format::Html, NO_HTML);
        let (session, settings) = input.open(self.progress())?;
        self.ensure_not_input(inputs_of(&session).chain(input.reading.tuning.config.as_deref()))?;
        self.print(&self.progress().watch(&session, || make(&session, &settings))?)
    }

    /// Fails if writing would replace one of these files.
    pub fn ensure_not_input<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.path().map_or(Ok(()), |path| ensure_not_input(path, inputs))
    }

    pub fn print(&self, document: &impl Document) -> Result<ExitCode> {
        match self.format() {
            Format::Text => {
                let text = self.page().render(document);
                self.write(|out| out.write_all(text.as_bytes()))
            }
            Format::Json => self.write(|out| {
                serde_json::to_writer_pretty(&mut *out, document)?;
                writeln!(out)
            }),
            Format::Html => bail!(NO_HTML),
        }
    }

    /// A reader that has gone away is no error.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
        let mut out = Destination::create(self.path().unwrap_or(Path::new("-")))?;
        fill(&mut out)?;
        out.finish().map(|()| ExitCode::SUCCESS)
    }

    fn page(&self) -> Page {
        if self.path().is_some() || !io::stdout().is_terminal() {
            return Page::new(false, WIDTH);
        }
        let has_colour =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let columns =
            console::Term::stdout().size_checked().map_or(WIDTH, |(_, columns)| columns.into());
        Page::new(has_colour, columns.clamp(60, 120))
    }
}

const NO_HTML: &str = "only the report, `diff` and `merge` have --format html";

/// Every file of the run.
pub(super) fn inputs_of(session: &Session) -> impl Iterator<Item = &Path> {
    session.run.processes.iter().chain(&session.run.samplers).map(|log| log.path.as_path())
}

/// The regular file that a path names. For `-`, the one that stdin was redirected from.
pub(super) fn file_at(path: &Path) -> Option<Metadata> {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    path.metadata().ok().filter(Metadata::is_file)
}

/// Fails if `output` is one of `inputs`, under any name.
pub(super) fn ensure_not_input<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let identity = |path: &Path| file_at(path).map(|file| (file.dev(), file.ino()));
    let Some(target) = identity(output) else { return Ok(()) };
    let is_input = inputs.into_iter().any(|input| identity(input) == Some(target));
    ensure!(!is_input, "{} is an input; choose another name for the output", output.display());
    Ok(())
}
