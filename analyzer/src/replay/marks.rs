//! Reads `sanitizer-op: name=N;read=alias:address:size,...;write=...;stream=0x...` marks.

use memtrace_format::{Address, Stream};

use super::{Access, Mode};

pub(super) const PREFIX: &str = "sanitizer-op:";

#[derive(Debug, PartialEq)]
pub(super) struct Mark {
    pub name: String,
    pub stream: Option<Stream>,
    pub accesses: Vec<Access>,
}

/// Reads what follows `PREFIX`. An error has no addresses or sizes in it, so that a bad mark in a
/// loop gives the same text each time.
pub(super) fn parse(text: &str) -> Result<Mark, String> {
    let mut mark = Mark { name: String::new(), stream: None, accesses: Vec::new() };
    for field in text.split(';').map(str::trim).filter(|field| !field.is_empty()) {
        let (key, value) = field.split_once('=').ok_or("a field has no `=`")?;
        match key.trim() {
            "name" => mark.name = value.trim().to_owned(),
            "read" => parse_items(value, Mode::Read, &mut mark.accesses)?,
            "write" => parse_items(value, Mode::Write, &mut mark.accesses)?,
            "stream" => mark.stream = Some(stream(value).ok_or("`stream` is not a number")?),
            other => return Err(format!("`{other}` is none of name, read, write and stream")),
        }
    }
    if mark.name.is_empty() { Err("it has no `name`".into()) } else { Ok(mark) }
}

fn parse_items(list: &str, mode: Mode, accesses: &mut Vec<Access>) -> Result<(), String> {
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let mut parts = item.rsplitn(3, ':');
        let (Some(size), Some(address), Some(alias)) = (parts.next(), parts.next(), parts.next())
        else {
            return Err("an item is not alias:address:size".into());
        };
        if alias.is_empty() {
            return Err("an item's alias is empty".into());
        }
        let address = number(address).ok_or("an item's address is not a number")?;
        let size = number(size).ok_or("an item's size is not a number")?;
        let alias = Some(alias.into());
        accesses.push(Access { alias, ..Access::new(Address(address), size, mode) });
    }
    Ok(())
}

fn stream(text: &str) -> Option<Stream> {
    // `%p` prints the default stream as "(nil)", and handle 1 is CUDA's own name for it.
    let handle = if text.trim() == "(nil)" { 0 } else { number(text)? };
    Some(if handle == 1 { Stream::LEGACY } else { Stream(handle) })
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_come_in_any_order() {
        let mark = parse(" write=out:0x2000:16; stream=0x30;read=a:4096:0x10,b:010:1;name=add");
        let mark = mark.unwrap();
        let accesses: Vec<_> = mark.accesses.iter().map(|a| (a.ptr.0, a.size, a.mode)).collect();
        assert_eq!((mark.name.as_str(), mark.stream), ("add", Some(Stream(0x30))));
        assert_eq!(
            accesses,
            [(8192, 16, Mode::Write), (4096, 16, Mode::Read), (10, 1, Mode::Read)]
        );
    }

    #[test]
    fn a_malformed_mark_says_why() {
        for (text, why) in [
            ("read=a:1:2", "it has no `name`"),
            ("name=x;thread=a:1:2", "`thread` is none of name, read, write and stream"),
            ("name=x;read=a:1", "an item is not alias:address:size"),
            ("name=x;write=a:zz:2", "an item's address is not a number"),
        ] {
            assert_eq!(parse(text).unwrap_err(), why);
        }
    }
}
