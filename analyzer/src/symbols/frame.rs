//! One frame of a stack, as reports show it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::names::short_name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Json", from = "Json")]
pub struct Frame {
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The path of a native frame's binary.
    pub module: Option<Arc<str>>,
    /// The return address, as the binary's ELF file numbers it.
    pub offset: Option<u64>,
    pub language: Language,
    pub origin: Origin,
    /// Its path from its package on, if that was installed outside any `site-packages`.
    pub installed_as: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Python,
    #[default]
    Native,
}

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    User,
    /// An installed package, which may be a site.
    Package,
    /// A GPU library, `torch`, generated code or a standard library. Never a site by choice.
    Library,
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// What follows the last folder in a path that has one of these names.
pub(crate) fn below_folder<'a>(path: &'a str, names: &[&str]) -> Option<&'a str> {
    let (bytes, mut end) = (path.as_bytes(), None);
    for slash in memchr::memrchr2_iter(b'/', b'\\', bytes).map(Some).chain([None]) {
        let start = slash.map_or(0, |slash| slash + 1);
        if let Some(end) = end.filter(|&end| names.contains(&&path[start..end])) {
            return Some(&path[end + 1..]);
        }
        end = slash;
    }
    None
}

impl Frame {
    /// `app+0x11c9`, or the bare address of code that is in no binary.
    pub(super) fn address(&self) -> Option<String> {
        Some(match (&self.module, self.offset?) {
            (Some(module), offset) => format!("{}+{offset:#x}", file_name(module)),
            (None, address) => format!("{address:#x}"),
        })
    }

    /// The path of its binary or Python file from its package on, if that is an installed one.
    pub(super) fn within_packages(&self) -> Option<&str> {
        let path = self.module.as_ref().or(self.file.as_ref())?;
        self.installed_as
            .as_deref()
            .or_else(|| below_folder(path, &["site-packages", "dist-packages"]))
    }

    /// Like `to_string`, with the file's name as `shorten` gives it, or else with its package.
    pub(super) fn describe(&self, shorten: impl Fn(&str) -> &str) -> String {
        let in_package = self.within_packages().filter(|_| self.language == Language::Python);
        let file = self.file.as_deref().map(shorten);
        let file = file.into_iter().chain(in_package).max_by_key(|name| name.len());
        let place = match (file, self.line) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}")),
            (file, _) => self.address().or_else(|| Some(file?.to_owned())),
        };
        let function = self.function.as_deref().map(|function| match self.language {
            Language::Python => function.to_owned(),
            Language::Native => short_name(function),
        });
        match (place, function) {
            (Some(place), Some(function)) => format!("{place} in {function}"),
            (place, function) => place.or(function).unwrap_or_else(|| "unknown code".into()),
        }
    }
}

/// `train.py:19 in main`, `app+0x11c9 in main` with no line, or `app+0x11c9` when stripped.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.describe(file_name))
    }
}

/// A frame in the JSON report, where `function` is `module+offset` if it has no name.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Json {
    function: Option<Arc<str>>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    module: Option<Arc<str>>,
    offset: Option<u64>,
    language: Language,
    origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    installed_as: Option<Arc<str>>,
}

impl From<Frame> for Json {
    fn from(frame: Frame) -> Self {
        let function = frame.function.clone().or_else(|| frame.address().map(Arc::from));
        let Frame { file, line, module, offset, language, origin, installed_as, .. } = frame;
        Self { function, file, line, module, offset, language, origin, installed_as }
    }
}

impl From<Json> for Frame {
    fn from(json: Json) -> Self {
        let Json { function, file, line, module, offset, language, origin, installed_as } = json;
        let frame =
            Self { function: None, file, line, module, offset, language, origin, installed_as };
        Self {
            function: function.filter(|name| Some(&**name) != frame.address().as_deref()),
            ..frame
        }
    }
}
