//! The blocks of a site that are still live at the end, by the turns that left them behind.
//!
//! A site's *floors*, its lowest live bytes in each part of the run, miss a leak that comes once an
//! epoch, starts late, or is mixed with short-lived blocks. Such a leak still shows here: its
//! blocks are far older than any that the site has freed, and turn after turn adds more.

use std::ops::Range;

use crate::base::units::share;
use crate::replay::{Block, Point, Turn};

/// Fewer turns than this make a leak only if each leaves about the same behind.
pub(super) const MANY_TURNS: u64 = 8;
const ABOUT_THE_SAME: f64 = 1.25;
/// The last quarter must have added this share, or the site has levelled off.
pub(super) const MIN_RECENT_SHARE: f64 = 0.1;
const MOST_GROUPS: usize = 128;

#[derive(Clone, Debug, Default)]
pub(super) struct Survivors {
    /// In order. Each is one turn, until there are so many that neighbours are joined.
    groups: Vec<Group>,
    /// How often that has happened.
    joins: u32,
    last_turn: Option<Turn>,
    /// The longest life of a block that was freed, in records.
    longest_life: u64,
}

#[derive(Clone, Copy, Debug)]
struct Group {
    first: Point,
    turns: u64,
    bytes: u64,
}

/// `bytes` joined the survivors from `from` up to `to`, in `turns` turns.
pub(super) struct Rise {
    pub from: Point,
    pub to: Point,
    pub bytes: u64,
    pub turns: u64,
    /// The turns are evenly spaced.
    pub is_periodic: bool,
}

impl Survivors {
    pub fn add(&mut self, block: &Block, turn: Turn) {
        let is_new = self.last_turn.replace(turn).is_none_or(|last| turn.follows(last));
        if is_new && self.groups.last().is_none_or(|last| last.turns >= 1 << self.joins) {
            self.make_room();
            self.groups.push(Group { first: block.born, turns: 0, bytes: 0 });
        }
        if let Some(last) = self.groups.last_mut() {
            last.turns += u64::from(is_new);
            last.bytes = last.bytes.saturating_add(block.size);
        }
    }

    fn make_room(&mut self) {
        if self.groups.len() == MOST_GROUPS {
            let join = |pair: &[Group]| Group { turns: turns(pair), bytes: total(pair), ..pair[0] };
            (self.groups, self.joins) = (self.groups.chunks(2).map(join).collect(), self.joins + 1);
        }
    }

    pub fn saw_freed(&mut self, life: u64) {
        self.longest_life = self.longest_life.max(life);
    }

    pub fn keep_coming(&self, end: u64) -> bool {
        keep_coming(&self.groups, end)
    }

    /// `run` are the records over which growth is judged.
    pub fn rise(&self, run: Range<u64>, min_turns: u64) -> Option<Rise> {
        // A younger block may just not have been freed yet.
        let wait = self.longest_life.saturating_mul(2);
        let length = run.end.saturating_sub(run.start);
        let is_old = |group: &Group| wait == 0 || group.first.seq.saturating_add(wait) < run.end;
        let old = &self.groups[..self.groups.partition_point(is_old)];
        let old = if turns(old) >= MANY_TURNS { old } else { alike_at_the_end(old) };
        let (last, earlier) = old.split_last()?;
        let gaps = old.windows(2).map(|pair| pair[1].first.seq - pair[0].first.seq);
        let (shortest, longest) = (gaps.clone().min()?, gaps.max()?);
        let pause = run.end.saturating_sub(wait).saturating_sub(last.first.seq);
        let goes_on = pause <= longest + longest / 2 + length / 64 && wait <= length / 2;
        (turns(old) >= min_turns && goes_on && keep_coming(old, last.first.seq)).then(|| Rise {
            from: old[0].first,
            to: last.first,
            bytes: total(earlier),
            turns: turns(earlier),
            is_periodic: self.joins == 0 && 2 * longest <= 3 * shortest,
        })
    }
}

/// The last turns that each left about the same. The same line may have served the set-up too.
fn alike_at_the_end(groups: &[Group]) -> &[Group] {
    let last = groups.last().map_or(0, |group| group.bytes);
    let differs = |it: &Group| share(it.bytes.max(last), it.bytes.min(last)) > ABOUT_THE_SAME;
    &groups[groups.iter().rposition(differs).map_or(0, |at| at + 1)..]
}

/// Whether the last quarter of the time up to `end` added its share.
fn keep_coming(groups: &[Group], end: u64) -> bool {
    let start = groups.first().map_or(0, |group| group.first.seq);
    let recent = end - end.saturating_sub(start) / 4;
    let recent = groups.partition_point(|group| group.first.seq < recent);
    share(total(&groups[recent..]), total(groups)) >= MIN_RECENT_SHARE
}

fn total(groups: &[Group]) -> u64 {
    groups.iter().fold(0, |sum, group| sum.saturating_add(group.bytes))
}

fn turns(groups: &[Group]) -> u64 {
    groups.iter().map(|group| group.turns).sum()
}
