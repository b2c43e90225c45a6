//! Where a command's result goes, and in what form.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::input::Input;
use super::progress::Progress;
use crate::findings::Settings;
use crate::replay::Study;
use crate::report::page::{Document, Page, WIDTH};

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
        make: impl FnOnce(&Study, &Settings) -> Result<D>,
    ) -> Result<ExitCode> {
        ensure!(self.format() != Format::Html, NO_HTML);
        let (study, settings) = input.open(self.progress())?;
        self.spare(inputs_of(&study).chain(input.reading.tuning.config.as_deref()))?;
        self.print(&self.progress().watch(&study, || make(&study, &settings))?)
    }

    /// Fails if writing would replace one of these files.
    pub fn spare<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.path().map_or(Ok(()), |path| spare(path, inputs))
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
        let write = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            fill(&mut out).and_then(|()| out.flush())
        };
        let written = match self.path() {
            Some(path) => File::create(path).and_then(|mut file| write(&mut file)),
            None => write(&mut io::stdout().lock()),
        };
        let place = self.path().unwrap_or(Path::new("stdout")).display();
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
            written => {
                written.map(|()| ExitCode::SUCCESS).with_context(|| format!("cannot write {place}"))
            }
        }
    }

    fn page(&self) -> Page {
        if self.path().is_some() || !io::stdout().is_terminal() {
            return Page::new(false, WIDTH);
        }
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let columns =
            console::Term::stdout().size_checked().map_or(WIDTH, |(_, columns)| columns.into());
        Page::new(!is_set("NO_COLOR") && !is_dumb, columns.clamp(60, 120))
    }
}

const NO_HTML: &str = "only the report, `diff` and `merge` have --format html";

/// Every file of the run.
pub(super) fn inputs_of(study: &Study) -> impl Iterator<Item = &Path> {
    study.run.processes.iter().chain(&study.run.samplers).map(|log| log.path.as_path())
}

/// The regular file that a path names. For `-`, the one that stdin was redirected from.
pub(super) fn file_at(path: &Path) -> Option<Metadata> {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    path.metadata().ok().filter(Metadata::is_file)
}

/// Fails if `output` is one of `inputs`, under any name.
pub(super) fn spare<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let identity = |path: &Path| file_at(path).map(|file| (file.dev(), file.ino()));
    let Some(target) = identity(output) else { return Ok(()) };
    let is_input = inputs.into_iter().any(|input| identity(input) == Some(target));
    ensure!(!is_input, "{} is an input; choose another name for the output", output.display());
    Ok(())
}
