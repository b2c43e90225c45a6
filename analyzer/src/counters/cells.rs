//! Cuts an export into lines and cells.
//!
//! A CSV library will not do: `ncu` mixes the profiled program's own output into the file, and
//! does not escape the quotes in a line of source code.

use std::borrow::Cow;

use encoding_rs::{UTF_8, WINDOWS_1252};

pub(super) type Cells<'a> = Vec<Cow<'a, str>>;

/// PowerShell's `>` writes UTF-16, and a spreadsheet adds a byte-order mark or saves Latin-1.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match UTF_8.decode(bytes) {
        (text, _, false) => text,
        _ => WINDOWS_1252.decode(bytes).0,
    }
}

/// The lines that may hold data, each with its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    (1..)
        .zip(text.split(ending).map(|line| line.trim_matches(['\r', ' ', '\u{feff}'])))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with("=="))
}

pub(super) fn split(line: &str, delimiter: char) -> Cells<'_> {
    split_escaped(line, delimiter).unwrap_or_else(|| {
        let inner = line.trim_end_matches(delimiter);
        let inner = inner.strip_prefix('"').unwrap_or(inner);
        let inner = inner.strip_suffix('"').unwrap_or(inner);
        inner.split(&format!("\"{delimiter}\"")).map(|cell| cell.trim().into()).collect()
    })
}

/// `None` if the line has a quote where well-formed CSV has none.
fn split_escaped(mut rest: &str, delimiter: char) -> Option<Cells<'_>> {
    let mut cells = Cells::new();
    loop {
        rest = rest.trim_start_matches(' ');
        let (cell, after) = match rest.strip_prefix('"') {
            Some(inside) => quoted(inside)?,
            None => {
                let (cell, after) = rest.split_at(rest.find(delimiter).unwrap_or(rest.len()));
                (!cell.contains('"')).then(|| (cell.trim().into(), after))?
            }
        };
        cells.push(cell);
        match after.trim_start_matches(' ') {
            "" => return Some(cells),
            more => rest = more.strip_prefix(delimiter)?,
        }
    }
}

/// The cell up to its closing quote, and what follows.
fn quoted(inside: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut end = inside.find('"')?;
    while inside[end + 1..].starts_with('"') {
        end += 2 + inside[end + 2..].find('"')?;
    }
    let cell = inside[..end].trim();
    let cell = if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() };
    Some((cell, &inside[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_escaped_and_unescaped_quotes() {
        assert_eq!(split(r#"1,"a, ""b""",,c"#, ','), ["1", r#"a, "b""#, "", "c"]);
        assert_eq!(split(r#""7","puts("a, b");","3""#, ','), ["7", r#"puts("a, b");"#, "3"]);
        assert_eq!(split("a;\"1,5\";", ';'), ["a", "1,5", ""]);
    }

    #[test]
    fn decodes_what_windows_writes() {
        assert_eq!(decode(b"\xff\xfeI\0D\0"), "ID");
        assert_eq!(decode(b"\xef\xbb\xbfID"), "ID");
        assert_eq!(decode(b"1\xa0024"), "1\u{a0}024");
    }
}
