//! The lines that support a finding.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::base::units::{Bytes, percent};

/// In JSON each is a string, and a row is one that starts with a space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum Evidence {
    Sentence(String),
    /// Part of the table that the sentence before it introduces. Its columns are already aligned.
    Row(String),
}

impl Evidence {
    pub(crate) fn row(bytes: u64, share: Option<f64>, words: &str) -> Self {
        let share = share.map(|share| format!(" {:>4}", percent(share))).unwrap_or_default();
        Self::Row(format!("  {:>9}{share}  {words}", Bytes(bytes)))
    }

    /// More words for the row before it, which has a share.
    pub(crate) fn under_row(words: &str) -> Self {
        Self::Row(format!("{:20}{words}", ""))
    }

    /// Nothing at all, if there are no rows.
    pub(crate) fn table(heading: &str, rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut rows = rows.into_iter().peekable();
        let heading = rows.peek().map(|_| Self::Sentence(heading.into()));
        heading.into_iter().chain(rows).collect()
    }
}

impl From<String> for Evidence {
    fn from(line: String) -> Self {
        if line.starts_with(' ') { Self::Row(line) } else { Self::Sentence(line) }
    }
}

impl From<Evidence> for String {
    fn from((Evidence::Sentence(line) | Evidence::Row(line)): Evidence) -> Self {
        line
    }
}

impl Deref for Evidence {
    type Target = str;

    fn deref(&self) -> &str {
        let (Self::Sentence(line) | Self::Row(line)) = self;
        line
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self)
    }
}
