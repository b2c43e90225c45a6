//! Cuts an export into rows of cells.

use std::borrow::Cow;

pub(super) type Cells = Vec<String>;

/// The rows that may hold data, each with the number of its line. A cell may hold line breaks.
pub(super) fn rows(text: &str, delimiter: char) -> Vec<(u64, Cells)> {
    let repaired: Vec<_> = lines(text).map(|line| repair(line, delimiter)).collect();
    read(&repaired.join("\n"), delimiter).collect()
}

pub(super) fn split(line: &str, delimiter: char) -> Cells {
    read(line, delimiter).next().map(|(_, cells)| cells).unwrap_or_default()
}

/// The lines of an export. `ncu`'s own messages, which start with `==`, come out empty.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let trimmed = lines.map(|line| line.trim_matches([' ', '\u{feff}']));
    trimmed.map(|line| if line.starts_with("==") { "" } else { line })
}

fn read(text: &str, delimiter: char) -> impl Iterator<Item = (u64, Cells)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter as u8);
    let mut reader = builder.from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    std::iter::from_fn(move || {
        reader.read_record(&mut record).ok().filter(|&is_read| is_read)?;
        let ends_line = reader.position().byte() < text.len() as u64;
        let last_line = reader.position().line() - u64::from(ends_line);
        Some((last_line, record.iter().map(str::to_owned).collect()))
    })
}

/// Makes CSV of a line. `ncu` does not escape the quotes in a line of source code, and
/// mixes the profiled program's own output into the file.
fn repair(line: &str, delimiter: char) -> Cow<'_, str> {
    let between = format!("\"{delimiter}\"");
    let inner = line.trim_end_matches(delimiter).strip_prefix('"');
    if let Some(inner) = inner.and_then(|inner| inner.strip_suffix('"'))
        && inner.contains(&between)
        && has_stray_quote(line, delimiter)
    {
        let cells: Vec<_> = inner.split(&between).map(|cell| cell.replace('"', "\"\"")).collect();
        return format!("\"{}\"", cells.join(&between)).into();
    }
    // A quote that the program printed would take in every row after it.
    let is_open = line.matches('"').count() % 2 == 1;
    if is_open && !line.contains(delimiter) { "".into() } else { line.into() }
}

/// Whether some quote is neither doubled nor at the edge of a cell.
fn has_stray_quote(line: &str, delimiter: char) -> bool {
    let pieces: Vec<_> = line.split('"').collect();
    let is_between_cells = |piece: &&str| {
        piece.is_empty() || piece.starts_with(delimiter) && piece.ends_with(delimiter)
    };
    pieces.len() % 2 == 0 || !pieces.iter().step_by(2).all(is_between_cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(text: &str, delimiter: char) -> Vec<Cells> {
        rows(text, delimiter).into_iter().map(|(_, cells)| cells).collect()
    }

    #[test]
    fn reads_escaped_and_unescaped_quotes() {
        assert_eq!(cells(r#"1,"a, ""b""",,c"#, ','), [["1", r#"a, "b""#, "", "c"]]);
        assert_eq!(cells(r#""7","puts("a, b");","3""#, ','), [["7", r#"puts("a, b");"#, "3"]]);
        assert_eq!(cells("a;\"1,5\";", ';'), [["a", "1,5", ""]]);
    }

    #[test]
    fn a_name_may_have_a_line_break_and_a_program_may_print_a_quote() {
        let text = "\"hello\n==PROF== done\n\"0\",\"k<a,\nb>\",\"3\"\r\n\"1\",\"j\",\"4\"\n";
        assert_eq!(cells(text, ','), [["0", "k<a,\nb>", "3"], ["1", "j", "4"]]);
        assert_eq!(rows(text, ',')[1].0, 5);
    }
}
