//! Follows a running job: `watcher` reads what is new, `frame` is what it knows, and `screen` or
//! the frame's own text shows that.

mod frame;
mod history;
mod screen;
mod terminal;
#[cfg(test)]
mod tests;
mod trend;
mod watcher;

pub(crate) use terminal::follow;
pub(crate) use watcher::Watcher;
