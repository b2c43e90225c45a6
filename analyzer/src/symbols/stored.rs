//! Symbols that travel in a log.

use std::sync::Arc;

use memtrace_format::{Place, Symbol};
use rustc_hash::FxHashMap;

use super::binary::Build;
use super::dwarf::Source;

#[derive(Default)]
pub(super) struct Stored(FxHashMap<Build, FxHashMap<u64, Arc<[Source]>>>);

impl Stored {
    /// A later record never takes the place of one that says more.
    pub fn add(&mut self, symbol: &Symbol) {
        let known = |text: &String| (!text.is_empty()).then(|| text.as_str().into());
        let calls = symbol.functions.iter().zip(&symbol.files).zip(&symbol.lines);
        let sources = calls.map(|((function, file), &line)| Source {
            function: known(function),
            file: known(file),
            line: (line > 0).then_some(line),
        });
        let build = Build { path: symbol.module.as_str().into(), id: symbol.build_id.clone() };
        let stored = self.0.entry(build).or_default().entry(symbol.offset.0).or_default();
        *stored = fuller(stored.clone(), sources.collect());
    }

    pub fn get(&self, build: &Build, offset: u64) -> Option<&Arc<[Source]>> {
        self.0.get(build)?.get(&offset)
    }
}

pub(super) fn has_lines(sources: &[Source]) -> bool {
    sources.iter().any(|source| source.line.is_some())
}

/// Lines say more than names, and names more than nothing.
pub(super) fn fuller(first: Arc<[Source]>, second: Arc<[Source]>) -> Arc<[Source]> {
    std::cmp::max_by_key(second, first, |sources| (has_lines(sources), sources.len()))
}

pub(super) fn to_record(build: &Build, offset: u64, sources: &[Source]) -> Symbol {
    let text = |text: &Option<Arc<str>>| text.as_deref().unwrap_or_default().to_owned();
    Symbol {
        module: build.path.to_string(),
        build_id: build.id.clone(),
        offset: Place(offset),
        functions: sources.iter().map(|source| text(&source.function)).collect(),
        files: sources.iter().map(|source| text(&source.file)).collect(),
        lines: sources.iter().map(|source| source.line.unwrap_or(0)).collect(),
    }
}
