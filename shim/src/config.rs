//! The `MEMTRACE_*` variables. A bad value gets a warning and the default.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

const DEFAULT_MAX_SIZE: &str = "2G";
const SMALLEST_MAX_SIZE: u64 = 1 << 20;
const DEFAULT_STACK_DEPTH: &str = "128";
const LARGEST_STACK_DEPTH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Events {
    All,
    /// No launches, copies or synchronisation.
    Memory,
}

/// Which languages' frames a stack holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stacks {
    pub native: bool,
    pub python: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Io {
    Auto,
    Map,
    Write,
}

#[derive(Debug)]
pub(crate) struct Config {
    /// With its `%` placeholders.
    pub output: OsString,
    pub events: Events,
    pub stacks: Stacks,
    pub stack_depth: usize,
    pub max_size: u64,
    pub gpu_time: bool,
    /// Tensors get their shapes and layers.
    pub shapes: bool,
    /// Censuses say which Python objects hold them.
    pub holders: bool,
    pub io: Io,
    pub quiet: bool,
    /// Each variable but the output's, with the value in force, for the log's header.
    pub in_force: Vec<(String, String)>,
    warnings: Vec<String>,
    warned: AtomicBool,
}

/// The settings, read at first use: a program may set them itself before it touches the GPU.
#[inline]
pub(crate) fn get() -> &'static Config {
    static CONFIG: OnceBox<Config> = OnceBox::new();
    CONFIG.get_or_init(|| Config::read(&|name| std::env::var_os(name)).into())
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

impl Config {
    fn read(lookup: Lookup) -> Self {
        let mut reader = Reader { lookup, in_force: Vec::new(), warnings: Vec::new() };
        let stacks = |native, python| Stacks { native, python };
        let flag = [("0", false), ("1", true)];
        Self {
            output: reader.output(),
            events: reader
                .choice("MEMTRACE_EVENTS", &[("all", Events::All), ("memory", Events::Memory)]),
            stacks: reader.choice(
                "MEMTRACE_STACKS",
                &[
                    ("all", stacks(true, true)),
                    ("python", stacks(false, true)),
                    ("native", stacks(true, false)),
                    ("none", stacks(false, false)),
                ],
            ),
            stack_depth: reader.value(
                "MEMTRACE_STACK_DEPTH",
                DEFAULT_STACK_DEPTH,
                &format!("a number from 1 to {LARGEST_STACK_DEPTH}"),
                |text| text.parse().ok().filter(|depth| (1..=LARGEST_STACK_DEPTH).contains(depth)),
            ),
            max_size: reader.value(
                "MEMTRACE_MAX_SIZE",
                DEFAULT_MAX_SIZE,
                "a size of at least 1M, such as 500M or 2G",
                |text| parse_size(text).filter(|&size| size >= SMALLEST_MAX_SIZE),
            ),
            gpu_time: reader.choice("MEMTRACE_GPU_TIME", &flag),
            shapes: reader.choice("MEMTRACE_SHAPES", &[("1", true), ("0", false)]),
            holders: reader.choice("MEMTRACE_HOLDERS", &flag),
            io: reader.choice(
                "MEMTRACE_IO",
                &[("auto", Io::Auto), ("map", Io::Map), ("write", Io::Write)],
            ),
            quiet: reader.choice("MEMTRACE_QUIET", &flag),
            in_force: reader.in_force,
            warnings: reader.warnings,
            warned: false.into(),
        }
    }

    /// For when the log opens, since a process that never uses a GPU prints nothing. A forked child
    /// does not get them again.
    pub(crate) fn take_warnings(&self) -> &[String] {
        if self.warned.swap(true, Ordering::Relaxed) { &[] } else { &self.warnings }
    }
}

struct Reader<'a> {
    lookup: Lookup<'a>,
    in_force: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl Reader<'_> {
    fn given(&self, name: &str) -> Option<OsString> {
        (self.lookup)(name).filter(|value| !value.is_empty())
    }

    fn output(&mut self) -> OsString {
        match self.given("MEMTRACE_OUTPUT") {
            Some(folder) if folder.as_bytes().ends_with(b"/") => {
                std::path::Path::new(&folder).join(memtrace_format::run::DEFAULT_OUTPUT).into()
            }
            given => given.unwrap_or_else(|| memtrace_format::run::DEFAULT_OUTPUT.into()),
        }
    }

    /// The first choice is the default.
    fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> T {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        self.value(name, words[0], &format!("one of {}", words.join(", ")), |text| {
            choices.iter().find(|(word, _)| *word == text).map(|(_, value)| *value)
        })
    }

    fn value<T>(
        &mut self,
        name: &str,
        default: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> T {
        let given = self.given(name).map(|value| value.to_string_lossy().into_owned());
        let mut text = given.as_deref().unwrap_or(default);
        if parse(text).is_none() {
            self.warnings.push(format!("{name}={text:?} is not {expected}; using {default}"));
            text = default;
        }
        self.in_force.push((name.into(), text.into()));
        parse(text).expect("the default is valid")
    }
}

/// Bytes from `4096`, `500M`, `1.5G` or `2GiB`. The units are powers of 1024.
fn parse_size(text: &str) -> Option<u64> {
    parse_size::Config::new().with_binary().parse_size(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Config {
        Config::read(&|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into())
        })
    }

    #[test]
    fn a_bad_value_gets_one_warning_and_the_default() {
        let config = read(&[("MEMTRACE_EVENTS", "some"), ("MEMTRACE_STACK_DEPTH", "7")]);
        assert_eq!((config.events, config.stack_depth), (Events::All, 7));
        assert_eq!(
            config.warnings,
            ["MEMTRACE_EVENTS=\"some\" is not one of all, memory; using all"]
        );
        assert!(config.in_force.contains(&("MEMTRACE_EVENTS".into(), "all".into())));
    }

    #[test]
    fn sizes_take_binary_units() {
        assert_eq!(parse_size("1.5G"), Some(3 << 29));
        assert_eq!(parse_size("64 mib"), Some(64 << 20));
        assert_eq!(parse_size("4096"), Some(4096));
        for bad in ["", "G", "-1G", "1X", "inf", "1.2.3M"] {
            assert_eq!(parse_size(bad), None, "{bad}");
        }
    }
}
