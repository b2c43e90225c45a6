//! `show transfers` as text.

use super::cells::{cell, rate, table, time};
use super::page::{Document, Page};
use crate::base::units::{Bytes, Count};
use crate::report::views::device::Missing;
use crate::report::views::device::transfers::{GraphRow, Pair, Row, Transfers, Way};

impl Way {
    fn words(self) -> String {
        self.memory.map_or(self.direction.into(), |memory| format!("{}, {memory}", self.direction))
    }
}

impl<K> Row<K> {
    /// The first `count` cells of its row, starting with `key`.
    fn cells(&self, key: String, count: usize) -> Vec<String> {
        let cells = [
            key,
            Bytes(self.bytes).to_string(),
            Count(self.times.calls).to_string(),
            rate(self.bytes_per_second),
            rate(self.best_bytes_per_second),
            time(self.times.gpu_time_ns),
            cell(self.bytes.checked_div(self.times.calls), |mean| Bytes(mean).to_string()),
            time(Some(self.times.api_time_ns)),
        ];
        cells.into_iter().take(count).collect()
    }
}

impl Document for Transfers {
    fn draw(&self, page: &mut Page) {
        let headers = [
            "",
            ">Bytes",
            ">Calls",
            ">Bandwidth",
            ">Best",
            ">On device",
            ">Mean size",
            ">In calls",
        ];
        if !self.directions.is_empty() {
            page.heading("Copies by direction");
            page.table(
                &headers,
                self.directions.iter().map(|row| row.cells(row.key.words(), headers.len())),
            );
        }
        if !self.device_pairs.is_empty() {
            page.heading("Between devices");
            let pair = |row: &Row<Pair>| {
                row.cells(format!("{} to {}", row.key.from, row.key.to), headers.len())
            };
            page.table(&headers, self.device_pairs.iter().map(pair));
        }
        if !self.in_graphs.is_empty() {
            page.heading("Inside graphs, which are timed as a whole");
            let row = |row: &GraphRow| {
                vec![
                    row.direction.into(),
                    Bytes(row.bytes).to_string(),
                    Count(row.copies).to_string(),
                ]
            };
            page.table(&["", ">Bytes", ">Copies"], self.in_graphs.iter().map(row));
        }
        if !self.sites.is_empty() {
            page.heading("By line");
            table(page, &[&headers[..4], &["Line"]].concat(), &self.sites, self.top, |row| {
                [row.cells(row.key.way.words(), 4), vec![row.key.origin.label()]].concat()
            });
        }
        Missing::draw(&self.not_measured, page);
    }
}
