//! `show transfers`: copies by direction, by sort of host memory, by pair of devices and by line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Direction;
use serde::Serialize;

use super::{Missing, Origin, TimeFigures, cell, rate, table, time};
use crate::device::{Copies, Flow, Route, Times};
use crate::replay::{Side, Study};
use crate::report::Filter;
use crate::report::page::{Document, Page};
use crate::units::{Bytes, Count};

#[derive(Default, Serialize)]
pub(crate) struct Transfers {
    directions: Vec<Row<Way>>,
    device_pairs: Vec<Row<Pair>>,
    sites: Vec<Row<Site>>,
    /// Copy nodes, which are timed only as part of their graph.
    in_graphs: Vec<GraphRow>,
    not_measured: Vec<Missing>,
    #[serde(skip)]
    top: Option<usize>,
}

#[derive(Serialize)]
struct Row<K> {
    #[serde(flatten)]
    key: K,
    bytes: u64,
    #[serde(flatten)]
    times: TimeFigures,
    bytes_per_second: Option<f64>,
    best_bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Way {
    direction: &'static str,
    memory: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Pair {
    from: u32,
    to: u32,
}

#[derive(Serialize)]
struct Site {
    #[serde(flatten)]
    way: Way,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Serialize)]
struct GraphRow {
    direction: &'static str,
    copies: u64,
    bytes: u64,
}

fn rows<K>(flows: impl IntoIterator<Item = (K, Flow)>) -> Vec<Row<K>> {
    let row = |(key, flow): (K, Flow)| Row {
        key,
        bytes: flow.bytes,
        times: flow.times.into(),
        bytes_per_second: flow.rate(),
        best_bytes_per_second: flow.best_rate,
    };
    let mut rows: Vec<_> = flows.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.bytes));
    rows
}

impl Transfers {
    pub fn build(study: &Study, filter: &Filter) -> Result<Self> {
        let shows = |dev| study.selection.shows(dev);
        let parts = study.map(|log| {
            let mut copies = Copies::new(0, 0);
            let trace = study.replay(log, &mut [&mut copies])?;
            let is_shown = |side| matches!(side, Side::Device(dev) if shows(dev));
            let flows = BTreeMap::from_iter(copies.flows).into_iter();
            let flows = flows.filter(|(key, _)| {
                shows(key.dev) || is_shown(key.route.from) || is_shown(key.route.to)
            });
            let flows =
                flows.map(|(key, flow)| (key.route, Origin::of(&trace, key.stack, filter), flow));
            let whole = format!("The whole run has {}.", copies_in_words(trace.totals.copies));
            let folded = Missing::of_fold(&trace, &whole).filter(|_| trace.totals.copies > 0);
            Ok((flows.collect::<Vec<(Route, Origin, Flow)>>(), copies.in_graphs, folded))
        })?;
        let folded = parts.iter().find_map(|(.., folded)| folded.clone());

        let (mut ways, mut pairs) = (BTreeMap::<Way, Flow>::new(), BTreeMap::<Pair, Flow>::new());
        let (mut sites, mut nodes) = (BTreeMap::new(), BTreeMap::<_, (u64, u64)>::new());
        let mut all = Times::default();
        for (flows, in_graphs, _) in parts {
            for (route, origin, flow) in flows {
                let way = Way { direction: route.direction(), memory: route.memory() };
                all.add(&flow.times);
                ways.entry(way).or_default().add(&flow);
                if let Some((from, to)) = route.pair() {
                    pairs.entry(Pair { from, to }).or_default().add(&flow);
                }
                let site = sites.entry((way, origin.line.clone()));
                site.or_insert((Site { way, origin }, Flow::default())).1.add(&flow);
            }
            for ((_, direction), (copies, bytes)) in
                in_graphs.into_iter().filter(|((dev, _), _)| shows(*dev))
            {
                let sum = nodes.entry(direction).or_default();
                *sum = (sum.0 + copies, sum.1.saturating_add(bytes));
            }
        }
        let in_graphs = nodes.values().map(|(copies, _)| copies).sum();
        let graph_row =
            |(direction, (copies, bytes))| GraphRow { direction: words(direction), copies, bytes };
        let mut sites = rows(sites.into_values());
        sites.truncate(filter.top.unwrap_or(usize::MAX));
        Ok(Self {
            directions: rows(ways),
            device_pairs: rows(pairs),
            sites,
            in_graphs: nodes.into_iter().map(graph_row).collect(),
            not_measured: Missing::of_work(study, "copies", &all, in_graphs, folded),
            top: filter.top,
        })
    }
}

fn copies_in_words(count: u64) -> String {
    format!("{} {}", Count(count), if count == 1 { "copy" } else { "copies" })
}

fn words(direction: Direction) -> &'static str {
    match direction {
        Direction::ToDevice => "host to device",
        Direction::ToHost => "device to host",
        Direction::OnDevice => "device to device",
        Direction::OnHost => "host to host",
        Direction::ByAddress => "not stated",
    }
}

impl Way {
    fn words(self) -> String {
        self.memory.map_or(self.direction.into(), |memory| format!("{}, {memory}", self.direction))
    }
}

impl<K> Row<K> {
    /// After `key`, and as far as `count`.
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
