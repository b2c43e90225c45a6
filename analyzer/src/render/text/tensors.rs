//! The text of `show tensors` and `show layers`.

use std::collections::BTreeSet;

use super::cells::{self, cell, draw_some};
use super::page::{Document, Page};
use crate::base::text::shortened;
use crate::base::units::{Bytes, Count, counted, percent, share};
use crate::frameworks::Category;
use crate::report::views::memory::Head;
use crate::report::views::memory::layers::{DeviceLayers, Held, LayersView, Run};
use crate::report::views::memory::tensors::{DeviceTensors, Row, TensorsView};

const TENSORS: usize = 20;
const LAYERS: usize = 30;

impl Head {
    fn draw(&self, page: &mut Page) {
        let (device, process, in_use) = (self.device, &self.process.id, Bytes(self.in_use_bytes));
        let step = self.step.map(|step| format!(" in step {}", Count(step))).unwrap_or_default();
        page.heading(format!("Device {device} of {process}: {in_use} in use at the peak{step}"));
    }

    fn figures(&self, bytes: u64) -> [String; 2] {
        [Bytes(bytes).to_string(), percent(share(bytes, self.in_use_bytes))]
    }
}

fn draw_devices<T>(page: &mut Page, devices: &[T], draw: impl Fn(&T, &mut Page)) {
    if devices.is_empty() {
        page.say("No device memory was allocated.");
    }
    draw_some(page, devices, "device", draw);
}

impl Document for TensorsView {
    fn draw(&self, page: &mut Page) {
        draw_devices(page, &self.devices, |device, page| device.draw(page, self.top));
    }
}

impl DeviceTensors {
    fn draw(&self, page: &mut Page, top: Option<usize>) {
        let head = &self.head;
        head.draw(page);
        page.say(match self.with_shape_bytes {
            0 => "No block has a shape. The shim records those of tensors from PyTorch's caching \
                  allocator, on x86-64, unless MEMTRACE_SHAPES=0. Logs of 0.1.0 have none."
                .into(),
            bytes => format!(
                "{} of it has a shape, which is the one that it was made with.",
                percent(share(bytes, head.in_use_bytes))
            ),
        });
        // With one model, its class would only repeat.
        let paths = self.summary.iter().filter_map(|row| row.tensor.layer.as_deref());
        let models: BTreeSet<_> = paths.filter_map(|path| Some(path.split_once('.')?.0)).collect();
        let short = |path: &str| match path.split_once('.') {
            Some((_, rest)) if models.len() == 1 && rest.starts_with(char::is_alphabetic) => {
                rest.to_owned()
            }
            _ => path.to_owned(),
        };
        let row = |row: &Row| {
            let tensor = &row.tensor;
            let rest = [
                Count(row.blocks).to_string(),
                cell(tensor.dims(), |dims| dims),
                cell(tensor.dtype.clone(), |dtype| dtype),
                cell(tensor.operator.as_deref(), |it| {
                    shortened(it.trim_start_matches("aten::"), 18)
                }),
                row.category.words(head.framework),
                tensor.layer.as_deref().map_or_else(|| row.site.clone(), short),
            ];
            head.figures(row.bytes).into_iter().chain(rest).collect()
        };
        let headers = [
            ">bytes",
            ">share",
            ">blocks",
            "shape",
            "dtype",
            "operator",
            "category",
            "layer, or site",
        ];
        page.blank();
        cells::table(page, &headers, &self.summary, top.or(Some(TENSORS)), row);
    }
}

impl Document for LayersView {
    fn draw(&self, page: &mut Page) {
        draw_devices(page, &self.devices, |device, page| device.draw(page, self.top));
    }
}

impl DeviceLayers {
    fn draw(&self, page: &mut Page, top: Option<usize>) {
        let head = &self.head;
        head.draw(page);
        if self.summary.is_empty() {
            return page.say(
                "No block is in a layer. Layers are the PyTorch modules whose `forward` made a \
                 tensor, and need Python stacks and MEMTRACE_SHAPES=1. Logs of 0.1.0 have none.",
            );
        }
        page.say("Each row includes those under it.");
        let mut sizes: Vec<_> = self.summary.iter().map(|run| run.held.bytes).collect();
        sizes.sort_unstable_by_key(|bytes| !bytes);
        let least = sizes.get(top.unwrap_or(LAYERS)).copied().unwrap_or(0);
        let least = least.max(if top.is_none() { head.in_use_bytes / 200 } else { 0 });
        let (shown, hidden): (Vec<_>, Vec<_>) =
            self.summary.iter().partition(|run| run.held.bytes > least);

        // A category under a hundredth of the peak shows only in the totals.
        let has_column = |category: &Category| {
            let tops = self.summary.iter().filter(|run| run.depth == 0).map(|run| &run.held);
            let parts =
                tops.chain([&self.in_no_layer]).filter_map(|held| held.categories.get(category));
            parts.fold(0, |sum: u64, &part| sum.saturating_add(part)) > head.in_use_bytes / 100
        };
        let columns: Vec<_> = Category::ALL.into_iter().filter(has_column).collect();
        let row = |held: &Held, name: String| {
            let parts =
                columns.iter().map(|it| cell(held.categories.get(it), |&it| Bytes(it).to_string()));
            head.figures(held.bytes).into_iter().chain(parts).chain([name]).collect()
        };
        let rows = shown.iter().map(|run| row(&run.held, name(run)));
        let outside =
            (self.in_no_layer.bytes > 0).then(|| row(&self.in_no_layer, "in no layer".into()));
        let titles = columns.iter().map(|category| format!(">{}", category.words(head.framework)));
        let titles: Vec<_> = titles.collect();
        let headers = [">bytes", ">share"].into_iter().chain(titles.iter().map(String::as_str));
        page.blank();
        page.table(&Vec::from_iter(headers.chain(["layer"])), rows.chain(outside));
        if let smaller @ 1.. = hidden.iter().filter(|run| run.held.bytes > 0).count() {
            page.line(format!(
                "  and {}; --top N shows them",
                counted(smaller as u64, "smaller row")
            ));
        }
        if self.in_no_layer.categories.contains_key(&Category::Parameters) {
            page.say(
                "Some parameters are in no layer, since no module that ran was seen to have them.",
            );
        }
        head.process.say_if_folded("the count of calls covers", page);
    }
}

/// `layers.0 to 7  8 x DecoderLayer`
fn name(run: &Run) -> String {
    let [first, last] = &run.labels;
    let mut name = format!("{}{first}", "  ".repeat(run.depth));
    if run.length > 1 {
        name += &format!(" to {}", last.rsplit('.').next().unwrap_or_default());
        name += &format!("  {} x {}", Count(run.length), run.class);
    } else if !first.starts_with(&run.class) {
        name += &format!("  {}", run.class);
    }
    if let Some(passes) = run.forward_passes {
        name += &format!("  (called {})", counted(passes, "time"));
    }
    name
}
