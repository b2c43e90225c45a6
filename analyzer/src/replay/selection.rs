//! The part of a run that was asked for.

use super::{Account, When};

#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub rank: Option<u32>,
    /// The replay covers every device; reports and views leave out the others.
    pub device: Option<u32>,
    pub from: Option<When>,
    pub until: Option<When>,
}

impl Selection {
    pub fn shows(&self, device: u32) -> bool {
        self.device.is_none_or(|chosen| chosen == device)
    }

    /// Pinned and managed memory belong to no device, so `--device` keeps them.
    pub fn shows_account(&self, account: Account) -> bool {
        account.device().is_none_or(|dev| self.shows(dev))
    }

    pub fn is_stretch(&self) -> bool {
        self.from.is_some() || self.until.is_some()
    }
}
