//! Which process something belongs to.

use std::cmp::Ordering;
use std::fmt;

use memtrace_format::Header;
use serde::{Deserialize, Serialize};

/// Shows as `rank 3`, or `process 7` if it has no rank. Ranks sort first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProcessId {
    pub host: String,
    pub pid: u32,
    pub rank: Option<u32>,
}

impl ProcessId {
    pub(crate) fn of(header: &Header) -> Self {
        Self { host: header.host.clone(), pid: header.pid, rank: header.rank }
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.rank {
            Some(rank) => write!(f, "rank {rank}"),
            None => write!(f, "process {}", self.pid),
        }
    }
}

impl Ord for ProcessId {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |id: &Self| (id.rank.is_none(), id.rank);
        (rank(self), &self.host, self.pid).cmp(&(rank(other), &other.host, other.pid))
    }
}

impl PartialOrd for ProcessId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
