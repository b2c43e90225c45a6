//! Draws the models of `report`. It scores nothing, and no folder here imports another.

pub(crate) mod export;
pub(crate) mod html;
pub(crate) mod text;
pub(crate) mod tui;
