//! Text for a terminal. All that is written passes through here, and loses its control characters.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use console::measure_text_width;
use serde::Serialize;

use textwrap::WordSeparator;
use textwrap::core::Word;

use crate::base::text::{printable, shortened};
use crate::findings::Severity;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const PLACE: Style = AnsiColor::Cyan.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

/// Where sentences wrap, unless the terminal is narrower.
pub(crate) const WIDTH: usize = 100;

pub(crate) fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => BAD,
        Severity::Warning => WARNING,
        Severity::Info => BOLD,
    }
}

/// What a command prints: JSON by `Serialize`, and text by `draw`.
pub(crate) trait Document: Serialize {
    fn draw(&self, page: &mut Page);
}

pub(crate) struct Page {
    text: String,
    colour: bool,
    pub width: usize,
}

impl Page {
    pub fn new(colour: bool, width: usize) -> Self {
        Self { text: String::new(), colour, width }
    }

    /// With no colour, at the usual width.
    pub fn plain(document: &impl Document) -> String {
        Self::new(false, WIDTH).render(document)
    }

    pub fn render(mut self, document: &impl Document) -> String {
        document.draw(&mut self);
        self.text
    }

    pub fn spans(&mut self, spans: &[(Style, &str)]) {
        for &(style, text) in spans {
            let style = if self.colour { style } else { PLAIN };
            _ = write!(self.text, "{style}{}{style:#}", printable(text));
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.spans(&[(PLAIN, text.as_ref())]);
    }

    /// Never two in a row, and none at the top.
    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.blank();
        self.spans(&[(BOLD, text.as_ref())]);
    }

    /// Wrapped words, after a lead that the later lines are indented past.
    pub fn paragraph(&mut self, lead: (Style, &str), style: Style, text: &str) {
        let indent = " ".repeat(measure_text_width(lead.1));
        let room = self.width.saturating_sub(indent.len()).max(20);
        // A path, a setting or a command must stay whole, to be copied.
        let options = textwrap::Options::new(room)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let text = printable(text);
        let lines = textwrap::wrap(&text, options.word_separator(WordSeparator::Custom(words)));
        for (index, line) in lines.iter().enumerate() {
            self.spans(&[if index == 0 { lead } else { (PLAIN, &indent) }, (style, line)]);
        }
    }

    /// A wrapped paragraph at the margin.
    pub fn say(&mut self, text: impl AsRef<str>) {
        self.paragraph((PLAIN, ""), PLAIN, text.as_ref());
    }

    /// Indented by two. A header that starts with `>` is that of a right-aligned column; with all
    /// headers empty there is no header row. The last column is cut to fit the page. The last
    /// cell of a shorter row runs on through the other columns.
    pub fn table(&mut self, headers: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let titles: Vec<_> = headers.iter().map(|h| h.trim_start_matches('>').to_owned()).collect();
        let has_titles = titles.iter().any(|title| !title.is_empty());
        let rows = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
        let rows: Vec<Vec<String>> = has_titles.then_some(titles).into_iter().chain(rows).collect();
        let width_of = |column| {
            rows.iter()
                .filter(|row| row.len() == headers.len() || column + 1 < row.len())
                .filter_map(|row| row.get(column))
                .map(|cell: &String| measure_text_width(cell))
                .max()
        };
        let widths: Vec<_> =
            (0..headers.len()).map(|column| width_of(column).unwrap_or(0)).collect();
        for (index, row) in rows.iter().enumerate() {
            let mut line = String::new();
            for (column, (cell, header)) in row.iter().zip(headers).enumerate() {
                let padding = " ".repeat(widths[column].saturating_sub(measure_text_width(cell)));
                line += &if header.starts_with('>') {
                    format!("  {padding}{cell}")
                } else if column + 1 == row.len().min(headers.len()) {
                    let room = self.width.saturating_sub(measure_text_width(&line) + 2);
                    format!("  {}", shortened(cell, room.max(40)))
                } else {
                    format!("  {cell}{padding}")
                };
            }
            self.spans(&[(if has_titles && index == 0 { DIM } else { PLAIN }, &line)]);
        }
    }
}

/// Splits at spaces, but not inside a command of memtrace's own that ends the text.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let command = text.rfind("`memtrace-analyze ").filter(|_| text.ends_with('`'));
    let (prose, command) = text.split_at(command.unwrap_or(text.len()));
    let command = (!command.is_empty()).then(|| Word::from(command));
    Box::new(WordSeparator::AsciiSpace.find_words(prose).chain(command))
}
