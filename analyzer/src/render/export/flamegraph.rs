//! Bytes by stack, as folded stacks or as an SVG.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use inferno::flamegraph::{self, Options, TextTruncateDirection, color};

use super::Notes;
use crate::base::ProcessId;
use crate::base::destination::Destination;
use crate::base::text::printable;
use crate::base::units::Bytes;
use crate::findings::{self, Finding, Settings};
use crate::replay::{Account, Session, Trace};
use crate::report::flame::{Measure, frame_label, leaks_at, maker};
use crate::symbols::Origin;

#[derive(Clone, Copy)]
pub(crate) struct Flame {
    pub measure: Measure,
    pub library_frames: bool,
}

/// Bytes by their frames, outermost first and joined by `;`.
type Folded = BTreeMap<String, u64>;

pub(super) fn write(
    session: &Session,
    settings: &Settings,
    flame: Flame,
    path: &Path,
    notes: &mut Notes,
) -> Result<()> {
    let mut out = Destination::create(path)?;
    let mut folded = Folded::new();
    for log in session.processes() {
        let (trace, findings) = match flame.measure {
            Measure::Leaks => {
                let outcome = findings::analyze(session, log, settings, &mut [])?;
                (outcome.trace, outcome.findings)
            }
            _ => (session.replay(log, &mut [])?, Vec::new()),
        };
        notes.check(&trace);
        flame.fold(session, &trace, &findings, &mut folded);
    }
    let lines: Vec<_> = folded.iter().map(|(key, bytes)| format!("{key} {bytes}\n")).collect();
    let title = flame.measure.title();
    if lines.is_empty() {
        notes.0.push(format!("the flame graph is empty: {title} comes to 0 bytes"));
    }
    if path.extension().is_some_and(|extension| extension == "folded") {
        lines.iter().for_each(|line| out.put(line.as_bytes()));
    } else if lines.is_empty() {
        let text = format!(r#"<text x="20" y="35">{title}: 0 bytes</text>"#);
        let size = r#"width="600" height="60""#;
        out.put(
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size}>{text}</svg>"#).as_bytes(),
        );
    } else {
        let total = folded.values().fold(0, |sum: u64, bytes| sum.saturating_add(*bytes));
        let mut options = Options::default();
        options.title = format!("{title}: {}", Bytes(total));
        options.count_name = "bytes".into();
        options.colors = color::Palette::Basic(color::BasicPalette::Mem);
        options.deterministic = true;
        options.text_truncate_direction = TextTruncateDirection::Right;
        let lines = lines.iter().map(|line| line.trim_end());
        flamegraph::from_lines(&mut options, lines, &mut out).context("cannot draw the graph")?;
    }
    out.finish()
}

impl Flame {
    fn fold(self, session: &Session, trace: &Trace, findings: &[Finding], folded: &mut Folded) {
        let header = &trace.header;
        let is_one_of_many = session.processes().nth(1).is_some();
        let has_many_devices = session.devices(trace).count() > 1;
        for usage in trace.usages.rows() {
            let site = trace.sites.get(trace.sites.of(usage.stack));
            let is_leak = findings.iter().any(|it| leaks_at(it, usage.account, &site.label));
            let bytes = self.measure.of(usage, is_leak).bytes;
            let root = match usage.account {
                _ if bytes == 0 => continue,
                Account::Device(dev) if !session.selection.shows(dev) => continue,
                Account::Device(dev) => has_many_devices.then(|| format!("device {dev}")),
                // Host memory is no part of a device's totals, but it can leak.
                apart if self.measure == Measure::Leaks => Some(format!("{} memory", apart.word())),
                _ => continue,
            };
            let frames = trace.stacks.frames(usage.stack);
            let shown =
                frames.iter().filter(|it| self.library_frames || it.origin != Origin::Library);
            let mut names: Vec<_> = shown.rev().map(frame_label).collect();
            if names.is_empty() {
                names.push(site.label.clone());
            } else if !self.library_frames {
                names.extend(maker(site));
            }
            let process = is_one_of_many.then(|| ProcessId::of(header).to_string());
            let names = names.iter().map(|name| one_frame(name));
            let names: Vec<_> = process.into_iter().chain(root).chain(names).collect();
            let total = folded.entry(names.join(";")).or_default();
            *total = total.saturating_add(bytes);
        }
    }
}

/// In a folded line `;` parts frames, `#` begins a comment, and a last word that is a number is
/// read as a second count.
fn one_frame(name: &str) -> String {
    let name = printable(name).replace(';', ":").replace(['\u{fffe}', '\u{ffff}'], "?");
    let ends_in_number = name.split(' ').next_back().is_some_and(|it| it.parse::<f64>().is_ok());
    if name.starts_with('#') || ends_in_number { format!("[{name}]") } else { name }
}

#[cfg(test)]
mod tests {
    use super::one_frame;

    #[test]
    fn a_name_cannot_add_a_frame_a_count_or_a_line() {
        assert_eq!(one_frame("a;b\nc"), "a:b\\nc");
        assert_eq!(one_frame("f.py:1 in step 12"), "[f.py:1 in step 12]");
        assert_eq!(one_frame("# f.py:1"), "[# f.py:1]");
    }
}
