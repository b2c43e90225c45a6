//! Growth in the loop where a site allocates, however short that loop is and wherever it lies.
//!
//! A *climb* lasts while the site holds more and more at the start of each of its turns. It ends
//! when the program frees much of that, as it does after an evaluation or a request.

use crate::base::units::share;
use crate::replay::{Amount, Block, Point, Turn};

/// A fall by this share of the whole rise shows that the program does free what accumulates.
pub(super) const MIN_RESET_SHARE: f64 = 0.4;
const RISES_OF_A_QUEUE: u64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Climb {
    /// Its first block, and the size of that.
    pub from: Point,
    pub first_size: u64,
    /// When the site held the most, and by how much that was above what it had before.
    pub top: Point,
    pub gained_bytes: u64,
    /// The program freed it, and the site went on.
    pub has_ended: bool,
    base: u64,
    /// The most that a turn has begun with, and when the last such turn began.
    floor: Amount,
    last_rise: u64,
    longest_gap: u64,
    rises: u64,
    rises_in_blocks: u64,
}

impl Climb {
    pub fn turns(&self) -> u64 {
        self.rises + 1
    }

    /// The number of blocks grows too. Otherwise the same few keep getting larger.
    pub fn is_in_blocks(&self) -> bool {
        2 * self.rises_in_blocks > self.rises
    }

    /// A full queue still gains a little when the pool gives it a block with more slack.
    fn is_a_rise(&self, live: Amount) -> bool {
        let is_a_queue = self.rises_in_blocks >= RISES_OF_A_QUEUE && self.is_in_blocks();
        live.bytes > self.floor.bytes && (!is_a_queue || live.blocks > self.floor.blocks)
    }

    /// Whether the next rise was not yet overdue at this record.
    pub fn goes_on_at(&self, seq: u64) -> bool {
        let due = self.last_rise.saturating_add(self.longest_gap.saturating_mul(3));
        (self.from.seq..=due).contains(&seq)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Climbs {
    /// In how many turns the site allocated.
    pub turns: u64,
    last_turn: Option<Turn>,
    current: Climb,
    /// Of those that have ended after several turns, the one that gained the most.
    highest: Option<Climb>,
}

impl Climbs {
    /// `live` is what the site held before this block.
    #[inline]
    pub(super) fn on_alloc(&mut self, block: &Block, turn: Turn, live: Amount) {
        if self.last_turn.replace(turn).is_none_or(|last| turn.follows(last)) {
            self.begin_turn(block, live);
        }
        let gained = live.bytes.saturating_add(block.size).saturating_sub(self.current.base);
        if gained > self.current.gained_bytes {
            (self.current.gained_bytes, self.current.top) = (gained, block.born);
        }
    }

    fn begin_turn(&mut self, block: &Block, live: Amount) {
        let climb = &mut self.current;
        self.turns += 1;
        if self.turns > 1 && climb.is_a_rise(live) {
            climb.rises += 1;
            climb.rises_in_blocks += u64::from(live.blocks > climb.floor.blocks);
            climb.longest_gap = climb.longest_gap.max(block.born.seq - climb.last_rise);
            (climb.floor, climb.last_rise) = (live, block.born.seq);
            return;
        }
        let fall = climb.floor.bytes.saturating_sub(live.bytes);
        // One rise alone is a variable that holds the last turn's result.
        if climb.rises > 1 && share(fall, climb.floor.bytes - climb.base) < MIN_RESET_SHARE {
            return;
        }
        if climb.rises > 1 && self.highest.is_none_or(|it| it.gained_bytes < climb.gained_bytes) {
            self.highest = Some(Climb { has_ended: true, ..*climb });
        }
        let (from, first_size, last_rise) = (block.born, block.size, block.born.seq);
        *climb = Climb {
            from,
            first_size,
            base: live.bytes,
            floor: live,
            last_rise,
            ..Climb::default()
        };
    }

    /// The last one, and the highest before it, if they lasted this many turns.
    pub fn lasting(&self, turns: u64) -> impl Iterator<Item = Climb> + use<> {
        [Some(self.current), self.highest]
            .into_iter()
            .flatten()
            .filter(move |it| it.turns() >= turns)
    }
}
