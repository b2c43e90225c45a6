//! One frame of `top` as text.

use super::page::{BOLD, Document, PLAIN, Page, WARNING};
use crate::base::units::{Bytes, Count, share};
use crate::measure::series::fit;
use crate::report::live::{Frame, NO_MEMORY_YET, SiteRow};

const SPARK_WIDTH: usize = 72;

impl Document for Frame {
    fn draw(&self, page: &mut Page) {
        if self.devices.is_empty() {
            page.line(NO_MEMORY_YET);
        }
        for row in &self.devices {
            page.blank();
            page.spans(&[(BOLD, &row.title()), (PLAIN, &format!(": {}", row.progress()))]);
            page.line(row.levels());
            page.spans(&[(if row.is_filling() { WARNING } else { PLAIN }, &row.outlook())]);
            let bar = |high| match high {
                0 => ' ',
                _ => ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                    [(share(high, row.peak_in_use_bytes) * 7.0).round() as usize],
            };
            page.line(fit(&row.history, SPARK_WIDTH).into_iter().map(bar).collect::<String>());
            let cells = |site: &SiteRow| {
                vec![
                    Bytes(site.bytes).to_string(),
                    Count(site.blocks).to_string(),
                    site.site.clone(),
                ]
            };
            if !row.largest.is_empty() {
                page.heading("Largest sites");
                page.table(&[">Live", ">Blocks", "Site"], row.largest.iter().map(cells));
            }
            if !row.growing.is_empty() {
                page.heading("Fastest-growing sites");
                let rows = row.growing.iter().map(|site| [vec![site.pace()], cells(site)].concat());
                page.table(&[">Growth", ">Live", ">Blocks", "Site"], rows);
            }
        }
    }
}
