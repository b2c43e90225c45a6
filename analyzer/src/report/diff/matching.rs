//! Pairs the sites of two runs, whose lines and addresses may have moved.
//!
//! An edit or a rebuild keeps the order of a function's allocations. So the sites of each function
//! are aligned in order, by how alike they behave.

use std::collections::{BTreeMap, BTreeSet};

use super::SiteRow;

/// Past this many pairs in one function, sites are paired only where they have not moved.
const MAX_PAIRS: usize = 1 << 22;

/// For each old site, the index of the same site in the new run.
pub(super) fn pair(old: &[SiteRow], new: &[SiteRow]) -> Vec<Option<usize>> {
    let files = |rows: &'_ [SiteRow]| rows.iter().map(SiteRow::file).collect::<BTreeSet<_>>();
    let (old_files, new_files) = (files(old), files(new));
    let mut groups = BTreeMap::<_, [Vec<usize>; 2]>::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        for (index, row) in rows.iter().enumerate() {
            // A file that only one run has may have been renamed.
            let file = Some(row.file()).filter(|f| old_files.contains(f) && new_files.contains(f));
            let function = row.site.frame.as_ref().and_then(|frame| frame.function.as_ref());
            let key = (file, function, &row.site.node, &row.site.library, row.memory);
            groups.entry(key).or_default()[side].push(index);
        }
    }
    let mut pairs = vec![None; old.len()];
    for [mut before, mut after] in groups.into_values() {
        before.sort_by_key(|&index| old[index].position());
        after.sort_by_key(|&index| new[index].position());
        let is_alone = before.len() == 1 && after.len() == 1;
        let score =
            |a: usize, b: usize| likeness(&old[before[a]], &new[after[b]]).max(is_alone.into());
        if before.len() * after.len() <= MAX_PAIRS {
            align(before.len(), after.len(), score, |a, b| pairs[before[a]] = Some(after[b]));
        } else {
            let by_label: BTreeMap<_, _> = after.iter().map(|&i| (&new[i].site.label, i)).collect();
            before.iter().for_each(|&i| pairs[i] = by_label.get(&old[i].site.label).copied());
        }
    }
    pair_moved(old, new, &mut pairs);
    pairs
}

/// 0 for sites that have too little in common to be one.
fn likeness(old: &SiteRow, new: &SiteRow) -> u32 {
    let evidence = [
        (8, old.source.is_some() && old.source == new.source),
        (4, old.block_size() == new.block_size()),
        (2, old.callees == new.callees),
        (2, old.allocated.blocks == new.allocated.blocks),
        (1, old.position() == new.position()),
    ];
    let score = evidence.iter().filter(|(_, holds)| *holds).map(|(weight, _)| weight).sum();
    if score >= 3 { score } else { 0 }
}

/// Finds the pairs, in order on both sides, whose scores have the highest sum.
fn align(
    rows: usize,
    columns: usize,
    score: impl Fn(usize, usize) -> u32,
    mut pair: impl FnMut(usize, usize),
) {
    let at = |row: usize, column: usize| row * (columns + 1) + column;
    let mut best = vec![0; at(rows, columns) + 1];
    for row in (0..rows).rev() {
        for column in (0..columns).rev() {
            let paired = score(row, column) + best[at(row + 1, column + 1)];
            best[at(row, column)] =
                paired.max(best[at(row + 1, column)]).max(best[at(row, column + 1)]);
        }
    }
    let (mut row, mut column) = (0, 0);
    while row < rows && column < columns {
        let gain = score(row, column);
        if gain > 0 && best[at(row, column)] == gain + best[at(row + 1, column + 1)] {
            pair(row, column);
            (row, column) = (row + 1, column + 1);
        } else if best[at(row, column)] == best[at(row + 1, column)] {
            row += 1;
        } else {
            column += 1;
        }
    }
}

/// Code that was reordered, or moved to another function, is known by behaviour that no other
/// unpaired site has.
fn pair_moved(old: &[SiteRow], new: &[SiteRow], pairs: &mut [Option<usize>]) {
    let taken: BTreeSet<_> = pairs.iter().flatten().copied().collect();
    let mut alike = BTreeMap::<_, [Vec<usize>; 2]>::new();
    let lone_old = old.iter().enumerate().filter(|(i, _)| pairs[*i].is_none()).map(|row| (0, row));
    let lone_new = new.iter().enumerate().filter(|(i, _)| !taken.contains(i)).map(|row| (1, row));
    for (side, (index, row)) in lone_old.chain(lone_new) {
        alike.entry((row.allocated, row.callees, &row.site.node)).or_default()[side].push(index);
    }
    for [before, after] in alike.into_values() {
        if let (&[before], &[after]) = (before.as_slice(), after.as_slice()) {
            pairs[before] = Some(after);
        }
    }
}
