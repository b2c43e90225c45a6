//! The text of `show holders`.

use super::cells::{self, draw_some};
use super::page::{Document, Page};
use crate::base::units::{Bytes, Count, percent, share};
use crate::report::views::memory::holders::{DeviceHolders, HoldersView, Row};

const HOLDERS: usize = 30;

impl Document for HoldersView {
    fn draw(&self, page: &mut Page) {
        self.not_measured.iter().for_each(|why| page.say(why));
        draw_some(page, &self.devices, "device", |device, page| device.draw(page, self.top));
    }
}

impl DeviceHolders {
    fn draw(&self, page: &mut Page, top: Option<usize>) {
        let (head, when) = (&self.head, &self.when);
        let (device, process, in_use) = (head.device, &head.process.id, Bytes(head.in_use_bytes));
        page.heading(format!("Device {device} of {process}: {in_use} in use {when}"));
        if !self.whole {
            page.say(
                "This census had no time to search everything, such as the libraries' objects.",
            );
        }
        let row = |Row { held, site }: &Row| {
            let scope = held.scope.as_ref().map(|it| format!(", from {it}")).unwrap_or_default();
            vec![
                Bytes(held.bytes).to_string(),
                percent(share(held.bytes, head.in_use_bytes)),
                Count(held.blocks).to_string(),
                format!("{}{scope}", held.path),
                site.clone(),
            ]
        };
        page.blank();
        let headers = [">bytes", ">share", ">blocks", "held by", "largest made at"];
        cells::table(page, &headers, &self.holders, top.or(Some(HOLDERS)), row);
    }
}
