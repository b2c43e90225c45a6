//! Which of a process's chunks count, and in what order.
//!
//! A log over its budget folds its oldest records into a *state*, and reuses their room. The latest
//! whole `fold` record says which state is in force, and where each lane goes on from it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::{Chunk, Fold, Nanos, Record, Role};

use super::damage::Faults;
use super::index::{Extent, Index};
use super::lane::{Lane, Position};
use super::log_file::LogFile;

/// Records that come before any `chunk` line are in the lane `None`.
pub(super) type Lanes = BTreeMap<Option<u32>, Vec<Extent>>;

/// How far each lane has been read.
pub(super) type Positions = BTreeMap<Option<u32>, Position>;

const BUFFER: usize = 128 << 10;

pub(super) struct Layout {
    pub events: Lanes,
    pub folded: Option<Folded>,
    pub cut_short: bool,
}

pub(super) struct Folded {
    /// Definitions that were moved out of folded chunks.
    pub kept: Lanes,
    pub state: Vec<Extent>,
    /// How many `chunk` lines the state has when it is whole.
    pub state_chunks: u32,
    pub commit: Extent,
    pub resume: Positions,
}

/// What the lanes' last chunks say.
#[derive(Default)]
pub(super) struct Latest {
    /// The time of the latest record.
    pub time: Nanos,
    pub has_ended: bool,
}

impl Layout {
    pub fn new(file: &LogFile, index: Index) -> Result<Self> {
        let Index { loose, mut extents, cut_short, .. } = index;
        extents.sort_by_key(|extent| extent.chunk.index);
        let with_role = |role| extents.iter().filter(move |extent| extent.chunk.role == role);
        let lanes = |role| {
            let mut lanes = Lanes::new();
            for extent in with_role(role) {
                lanes.entry(Some(extent.chunk.lane)).or_default().push(extent.clone());
            }
            lanes
        };
        let mut events = lanes(Role::Events);
        let mut folded =
            latest_fold(file, with_role(Role::Commit).collect())?.map(|(commit, fold)| {
                let state =
                    with_role(Role::State).filter(|extent| extent.chunk.fold == fold.generation);
                let resume = fold.resume.iter();
                let resume = resume
                    .map(|&(lane, (chunk, records))| (Some(lane), Position { chunk, records }));
                Folded {
                    kept: lanes(Role::Kept),
                    state: state.cloned().collect(),
                    state_chunks: fold.chunks,
                    commit,
                    resume: resume.collect(),
                }
            });
        let first = folded.as_mut().map_or(&mut events, |folded| &mut folded.kept);
        first.insert(None, vec![Extent { chunk: Chunk::default(), bytes: loose }]);
        Ok(Self { events, folded, cut_short })
    }

    /// Every extent that counts. The loose lines are first, then what would be reused soonest.
    pub fn extents(&self) -> Vec<&Extent> {
        let mut extents = Vec::new();
        if let Some(Folded { kept, state, commit, .. }) = &self.folded {
            extents.extend(kept.values().flatten().chain(state).chain([commit]));
        }
        let first_event = extents.len();
        for (lane, all) in &self.events {
            let resume = self.folded.as_ref().and_then(|folded| folded.resume.get(lane));
            extents.extend(resume.copied().unwrap_or_default().onwards(all));
        }
        extents[first_event..].sort_by_key(|extent| extent.chunk.t);
        extents
    }

    /// Whether records after these positions are now only in the state.
    pub fn has_folded_past(&self, read: &Positions) -> bool {
        let mut resume = self.folded.iter().flat_map(|folded| &folded.resume);
        resume.any(|(lane, &position)| read.get(lane).copied().unwrap_or_default() < position)
    }

    pub fn size(&self) -> u64 {
        self.extents().iter().map(|extent| extent.bytes.end - extent.bytes.start).sum()
    }

    pub fn latest(&self, file: &LogFile) -> Result<Latest> {
        let mut latest = Latest::default();
        for extents in self.events.values() {
            // The last chunk may have nothing in it yet.
            for extent in extents.chunks(1).rev() {
                let mut lane = Lane::new(file, extent, None, true, BUFFER);
                while let Some(record) = lane.next(&mut Faults::default())? {
                    latest.has_ended |= matches!(record, Record::End(_));
                }
                latest.time = latest.time.max(lane.time);
                if lane.time > 0 {
                    break;
                }
            }
        }
        Ok(latest)
    }
}

fn latest_fold(file: &LogFile, mut commits: Vec<&Extent>) -> Result<Option<(Extent, Box<Fold>)>> {
    commits.sort_by_key(|extent| Reverse(extent.chunk.fold));
    for commit in commits {
        let mut lane = Lane::new(file, std::slice::from_ref(commit), None, false, BUFFER);
        if let Some(Record::Fold(fold)) = lane.next(&mut Faults::default())? {
            return Ok(Some((commit.clone(), fold)));
        }
    }
    Ok(None)
}
