//! The kernel's own list of what is mapped.

use std::fs::File;
use std::io::{BufRead, BufReader};

use crate::host;

/// The kernel's name for the file that is mapped at `address`, with links followed.
pub(crate) fn mapped_file(address: usize) -> Option<Vec<u8>> {
    let covers = |line: &Vec<u8>| {
        let mut bounds = line.split(|byte| b"- ".contains(byte));
        let mut bound = || usize::from_str_radix(str::from_utf8(bounds.next()?).ok()?, 16).ok();
        bound().zip(bound()).is_some_and(|(start, end)| (start..end).contains(&address))
    };
    let line = host::uncancelled(|| {
        let maps = BufReader::new(File::open("/proc/self/maps").ok()?);
        maps.split(b'\n').map_while(Result::ok).find(covers)
    })?;
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    Some(path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec())
}
