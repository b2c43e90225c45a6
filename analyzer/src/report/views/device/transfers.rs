//! `show transfers`: copies by direction, by sort of host memory, by pair of devices and by line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use memtrace_format::Direction;
use serde::Serialize;

use super::{Missing, Origin, TimeFigures};
use crate::base::units::counted;
use crate::measure::timing::Times;
use crate::measure::transfers::{Copies, Flow, Route};
use crate::replay::{Session, Side};
use crate::report::Filter;

#[derive(Default, Serialize)]
pub(crate) struct Transfers {
    pub directions: Vec<Row<Way>>,
    pub device_pairs: Vec<Row<Pair>>,
    pub sites: Vec<Row<Site>>,
    /// Copy nodes, which are timed only as part of their graph.
    pub in_graphs: Vec<GraphRow>,
    pub not_measured: Vec<Missing>,
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Row<K> {
    #[serde(flatten)]
    pub key: K,
    pub bytes: u64,
    #[serde(flatten)]
    pub times: TimeFigures,
    pub bytes_per_second: Option<f64>,
    pub best_bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Way {
    pub direction: &'static str,
    pub memory: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Pair {
    pub from: u32,
    pub to: u32,
}

#[derive(Serialize)]
pub(crate) struct Site {
    #[serde(flatten)]
    pub way: Way,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Serialize)]
pub(crate) struct GraphRow {
    pub direction: &'static str,
    pub copies: u64,
    pub bytes: u64,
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
    pub fn build(session: &Session, filter: &Filter) -> Result<Self> {
        let shows = |dev| session.selection.shows(dev);
        let parts = session.map(|log| {
            let mut copies = Copies::new(0, 0);
            let trace = session.replay(log, &mut [&mut copies])?;
            let is_shown = |side| matches!(side, Side::Device(dev) if shows(dev));
            let flows = BTreeMap::from_iter(copies.flows).into_iter();
            let flows = flows.filter(|(key, _)| {
                shows(key.dev) || is_shown(key.route.from) || is_shown(key.route.to)
            });
            let flows =
                flows.map(|(key, flow)| (key.route, Origin::of(&trace, key.stack, filter), flow));
            let whole = format!("The whole run has {}.", counted(trace.totals.copies, "copy"));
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
            not_measured: Missing::of_work(session, "copies", &all, in_graphs, folded),
            top: filter.top,
        })
    }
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
