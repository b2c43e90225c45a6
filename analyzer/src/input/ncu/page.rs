//! Reads the `raw`, `details` and `source` pages into one profile for each launch.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::cells::{self, Cells};
use super::metric::Quantity;
use super::number::{self, Decimal};

/// In the order in which they are trusted: `details` rounds to two places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Page {
    Raw,
    Source,
    Details,
}

pub(super) type Values = BTreeMap<Quantity, f64>;

/// What one page says about one launch, or about the mean of `launches` of them.
pub(super) struct Profile {
    pub page: Page,
    pub kernel: String,
    pub launches: u64,
    pub values: Values,
    pub places: BTreeMap<Place, Values>,
}

/// A part of a kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Line { file: String, line: u32, text: String },
    Instruction { address: u64, text: String },
}

pub(super) fn read(text: &str) -> Result<Vec<Profile>> {
    let Some(delimiter) = cells::lines(text).find_map(header_delimiter) else {
        let complaint = text.lines().find(|line| line.starts_with("==ERROR=="));
        let complaint = complaint.map(|line| format!(" (ncu said: {line})")).unwrap_or_default();
        bail!("no line names the columns of an Nsight Compute CSV export{complaint}");
    };
    // Only a locale with a decimal comma makes a spreadsheet separate cells by anything else.
    let usual = (delimiter == ',').then_some(Decimal::Point);
    let rows = cells::rows(text, delimiter);
    let mut reader = Reader { decimal: decimal_mark(&rows).or(usual), ..Reader::default() };
    for (number, row) in rows {
        reader.row(row).with_context(|| format!("line {number}"))?;
    }
    Ok(reader.profiles)
}

fn header_delimiter(line: &str) -> Option<char> {
    [',', ';', '\t', '|'].into_iter().find(|&mark| Layout::of(&cells::split(line, mark)).is_some())
}

/// The mark that most of the file's first numbers prove.
fn decimal_mark(rows: &[(u64, Cells)]) -> Option<Decimal> {
    let (mut lead, mut capability) = (0_i64, None);
    for (_, row) in rows.iter().take(200) {
        capability = capability.or(column(row, "CC"));
        // The compute capability is "8.6" in every locale.
        for (_, cell) in row.iter().enumerate().filter(|(index, _)| Some(*index) != capability) {
            lead +=
                Decimal::proven_by(cell).map_or(0, |m| if m == Decimal::Point { 1 } else { -1 });
        }
    }
    (lead != 0).then_some(if lead > 0 { Decimal::Point } else { Decimal::Comma })
}

fn column(header: &Cells, name: &str) -> Option<usize> {
    header.iter().position(|cell| cell.eq_ignore_ascii_case(name))
}

#[derive(Clone, Copy)]
enum Layout {
    /// A row for each launch, after a row of units.
    Wide { kernel: usize },
    /// A row for each metric. `--print-summary` gives this shape to the raw page too.
    Long { kernel: usize, name: usize, unit: Option<usize>, value: usize },
    /// A row for each instruction or line.
    Listing { line: Option<usize>, address: Option<usize>, text: usize },
}

impl Layout {
    fn of(header: &Cells) -> Option<Self> {
        let find = |name| column(header, name);
        if let Some(text) = find("Source") {
            let (line, address) = (find("Line No").or(find("#")), find("Address"));
            return line.or(address).map(|_| Self::Listing { line, address, text });
        }
        let kernel = find("Kernel Name")?;
        match (find("Metric Name"), find("Metric Value").or(find("Average"))) {
            (Some(name), Some(value)) => {
                Some(Self::Long { kernel, name, unit: find("Metric Unit"), value })
            }
            _ => {
                let known = |cell: &str| cell.contains("__") && !cell.contains(['(', ' ']);
                let is_header = find("ID").is_some() || header[1..].iter().any(|cell| known(cell));
                (is_header && header.len() > 2).then_some(Self::Wide { kernel })
            }
        }
    }
}

#[derive(Default)]
struct Reader {
    decimal: Option<Decimal>,
    layout: Option<Layout>,
    header: Cells,
    /// The wanted columns of a wide page or a listing, each with its unit's factor.
    columns: Vec<(usize, Quantity, Option<f64>)>,
    /// The cells that tell the current launch of a long page from the next.
    launch: Vec<String>,
    file: String,
    profiles: Vec<Profile>,
}

impl Reader {
    fn row(&mut self, row: Cells) -> Result<()> {
        if let Some(layout) = Layout::of(&row) {
            (self.layout, self.header) = (Some(layout), row);
            self.launch.clear();
            self.choose_columns(&Cells::new());
            return Ok(());
        }
        match (&row[..], self.layout) {
            ([key, name, ..], _) if key == "Kernel Name" => self.begin(Page::Source, name, 1),
            ([key, name, ..], _) if key == "Function Name" => self.resume_listing(name),
            ([key, name, ..], _) if key == "File Path" || key == "File Name" => {
                self.file = name.to_string();
            }
            (_, Some(Layout::Wide { kernel })) => self.wide(&row, kernel)?,
            (_, Some(Layout::Long { kernel, name, unit, value }))
                if self.reaches(&row, value)? =>
            {
                let unit = unit.and_then(|unit| row.get(unit)).map_or("", |unit| unit);
                let cell = |index| row.get(index).map_or("", |cell: &String| cell);
                self.long(&row, cell(kernel), (cell(name), unit), &row[value])?;
            }
            (_, Some(Layout::Listing { line, address, text })) => {
                self.listing(row, line, address, text)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the row has this column. One that has not is the program's own output, unless it
    /// starts as a row of the table does.
    fn reaches(&self, row: &Cells, column: usize) -> Result<bool> {
        let is_id = |cell: &str| cell.parse::<u64>().is_ok();
        if row.len() <= column && row.len() > 4 && is_id(&row[0]) && !is_id(&row[2]) {
            bail!("only {} of {} cells: the file was cut short", row.len(), self.header.len());
        }
        Ok(row.len() > column)
    }

    fn choose_columns(&mut self, units: &Cells) {
        let wanted = |(index, name): (usize, &String)| {
            let (quantity, scale) = Quantity::named(name, units.get(index).map_or("", |u| u))?;
            Some((index, quantity, scale))
        };
        self.columns = self.header.iter().enumerate().filter_map(wanted).collect();
    }

    fn begin(&mut self, page: Page, kernel: &str, launches: u64) {
        let (values, places) = Default::default();
        let kernel = kernel.split_whitespace().collect::<Vec<_>>().join(" ");
        self.profiles.push(Profile { page, kernel, launches, values, places });
    }

    /// With source lines, one function has a table for each file that it has code from.
    fn resume_listing(&mut self, kernel: &str) {
        let has_file = |profile: &Profile| {
            let mut places = profile.places.keys();
            places.any(|place| matches!(place, Place::Line { file, .. } if *file == self.file))
        };
        let last = self.profiles.last().filter(|last| last.page == Page::Source);
        if !last.is_some_and(|last| last.kernel == kernel && !has_file(last)) {
            self.begin(Page::Source, kernel, 1);
        }
    }

    fn value(&self, name: &str, cell: &str, scale: Option<f64>) -> Result<Option<f64>> {
        let value = number::parse(cell, self.decimal).with_context(|| name.to_owned())?;
        let Some(value) = value.filter(|value| *value >= 0.0) else { return Ok(None) };
        let scale = scale.with_context(|| format!("{name}: the unit is missing or unknown"))?;
        Ok(Some(value * scale))
    }

    fn values(&self, row: &Cells) -> Result<Values> {
        let mut values = Values::new();
        for (index, quantity, scale) in &self.columns {
            if let Some(value) = self.value(&self.header[*index], &row[*index], *scale)? {
                values.entry(quantity.clone()).or_insert(value);
            }
        }
        Ok(values)
    }

    fn last_column(&self) -> usize {
        self.columns.last().map_or(0, |(index, ..)| *index)
    }

    fn wide(&mut self, row: &Cells, kernel: usize) -> Result<()> {
        let is_unit = |cell: &str| cell.starts_with(|c: char| c == '%' || c.is_alphabetic());
        if row.get(kernel).is_some_and(|name| name.is_empty()) {
            if self.columns.iter().any(|(at, ..)| row.get(*at).is_some_and(|cell| is_unit(cell))) {
                self.choose_columns(row);
            }
        } else if self.reaches(row, self.last_column().max(kernel))? {
            if self.columns.is_empty() && !self.header.iter().any(|name| name.contains("__")) {
                bail!("no column has a metric's own name, such as gpu__time_duration.sum");
            }
            let values = self.values(row)?;
            self.begin(Page::Raw, &row[kernel], 1);
            self.profiles.last_mut().expect("just begun").values = values;
        }
        Ok(())
    }

    fn long(&mut self, row: &Cells, kernel: &str, metric: (&str, &str), cell: &str) -> Result<()> {
        if kernel.is_empty() {
            return Ok(());
        }
        let get = |name| Some(row.get(column(&self.header, name)?)?.to_string());
        let identity = ["ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "Device"];
        let launch: Vec<String> = identity.into_iter().filter_map(get).collect();
        if launch != self.launch {
            let launches =
                self.value("Invocations", &get("Invocations").unwrap_or_default(), Some(1.0))?;
            let page = if get("Section Name").is_some() { Page::Details } else { Page::Raw };
            self.begin(page, kernel, launches.map_or(1, |count| count as u64));
            self.launch = launch;
        }
        if let Some((quantity, scale)) = Quantity::named(metric.0, metric.1)
            && let Some(value) = self.value(metric.0, cell, scale)?
            && let Some(profile) = self.profiles.last_mut()
        {
            profile.values.entry(quantity).or_insert(value);
        }
        Ok(())
    }

    fn listing(
        &mut self,
        mut row: Cells,
        line: Option<usize>,
        address: Option<usize>,
        text: usize,
    ) -> Result<()> {
        if self.columns.is_empty() || row.len() <= self.last_column().max(text) {
            return Ok(());
        }
        // A line of code such as `f("a","b")` was cut at its own quotes.
        let filled = |cells: &Cells| cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        let surplus = filled(&row).saturating_sub(filled(&self.header));
        if surplus > 0 && row[text].contains('"') && text + surplus < row.len() {
            let pieces: Cells = row.drain(text..=text + surplus).collect();
            row.insert(text, pieces.join("\",\""));
        }
        let hexadecimal = |at: usize| {
            let cell = row.get(at)?;
            Some((at, u64::from_str_radix(cell.trim_start_matches("0x"), 16).ok()?))
        };
        let place = if let Some((at, address)) = address.and_then(hexadecimal) {
            // Beside source lines, the instruction is in a second column called "Source".
            let words: Vec<&str> =
                row[text.max(at + 1).min(row.len() - 1)].split_whitespace().collect();
            Place::Instruction { address, text: words.join(" ") }
        } else if let Some(line) = line.and_then(|at| row.get(at)?.parse().ok()) {
            Place::Line { file: self.file.clone(), line, text: row[text].to_string() }
        } else {
            return Ok(());
        };
        let values = self.values(&row)?;
        if self.profiles.last().is_none_or(|last| last.page != Page::Source) {
            self.begin(Page::Source, "(unnamed kernel)", 1);
        }
        // An inlined instruction is listed under each of its lines, and counts once.
        self.profiles.last_mut().expect("just begun").places.entry(place).or_insert(values);
        Ok(())
    }
}
