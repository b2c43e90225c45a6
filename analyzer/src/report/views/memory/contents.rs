//! The blocks that were in use at a peak, each with its category and its layer.

use anyhow::Result;
use memtrace_format::Nanos;
use serde::Serialize;

use super::moments;
use crate::frameworks::{self, Category, Owners};
use crate::replay::{Account, Block, LayerIndex, Point, Session, Trace};
use crate::report::views::Covered;

#[derive(Clone, Serialize)]
pub(crate) struct Head {
    #[serde(flatten)]
    pub process: Covered,
    pub device: u32,
    pub time_ns: Nanos,
    pub step: Option<u64>,
    /// The view's rows add up to it.
    pub in_use_bytes: u64,
    #[serde(skip)]
    pub framework: Option<&'static str>,
}

pub(super) struct Contents<'a> {
    pub head: Head,
    pub blocks: Vec<(Block, Category, LayerIndex)>,
    pub trace: &'a Trace,
}

impl<'a> Contents<'a> {
    pub fn at(dev: u32, at: Point, owners: &Owners, trace: &'a Trace) -> Result<Self> {
        let (mut blocks, mut in_use_bytes, mut newest) = (Vec::new(), 0u64, None);
        trace.each_block(|block| {
            if block.account() == Some(Account::Device(dev)) && block.is_live_at(at.seq) {
                blocks.push((*block, owners.categories.of(block, trace), owners.layer_of(block)));
                (in_use_bytes, newest) =
                    (in_use_bytes.saturating_add(block.size), Some(block.born));
            }
        })?;
        let head = Head {
            process: Covered::of(trace),
            device: dev,
            time_ns: at.t,
            step: moments::step_of(at, newest, trace),
            in_use_bytes,
            framework: frameworks::name_on(trace, dev),
        };
        Ok(Self { head, blocks, trace })
    }
}

/// Describes each device, the fullest first.
pub(super) fn each_device<T: Send>(
    session: &Session,
    step: Option<u64>,
    describe: impl Fn(Contents) -> T + Sync + Send,
) -> Result<Vec<T>> {
    let processes = moments::each_process(session, step, |trace, owners: &Owners, moments| {
        let device = |&(dev, at): &(u32, Point)| {
            let contents = Contents::at(dev, at, owners, trace)?;
            Ok((contents.head.in_use_bytes, describe(contents)))
        };
        moments.iter().map(device).collect::<Result<Vec<_>>>()
    })?;
    let mut devices: Vec<_> = processes.into_iter().flatten().collect();
    devices.sort_by_key(|(bytes, _)| !bytes);
    Ok(devices.into_iter().map(|(_, device)| device).collect())
}
