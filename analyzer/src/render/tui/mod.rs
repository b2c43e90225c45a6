//! Takes over the terminal, and gives it back however `top` ends.

mod screen;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};

use crate::report::live::{Frame, Watcher};

/// How long a new frame or a signal may wait.
const TICK: Duration = Duration::from_millis(50);

static TOLD_TO_STOP: AtomicBool = AtomicBool::new(false);

extern "C" fn stop(_signal: libc::c_int) {
    TOLD_TO_STOP.store(true, Ordering::Relaxed);
}

pub(crate) fn follow(mut watcher: Watcher, interval: Duration, rows: usize) -> Result<()> {
    // A long log takes a while to read, and keys must work meanwhile.
    let (send, frames) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        while send.send(watcher.frame(rows)).is_ok() {
            std::thread::sleep(interval);
        }
    });
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, stop as extern "C" fn(_) as libc::sighandler_t) };
    }
    let shown = ratatui::try_init()
        .context("cannot use the terminal; --once prints one frame")
        .and_then(|mut terminal| show(&mut terminal, &frames));
    ratatui::restore();
    shown
}

fn show(terminal: &mut DefaultTerminal, frames: &Receiver<Result<Frame>>) -> Result<()> {
    let (mut frame, mut chosen, mut is_stale) = (None::<Frame>, 0, true);
    while !TOLD_TO_STOP.load(Ordering::Relaxed) {
        match frames.try_recv() {
            Ok(next) => {
                let next = next?;
                // Ranks appear in any order, and the choice stays with its device.
                let title =
                    frame.as_ref().and_then(|old| old.devices.get(chosen)).map(|it| it.title());
                let same = next.devices.iter().position(|row| Some(row.title()) == title);
                (frame, chosen, is_stale) = (Some(next), same.unwrap_or(0), true);
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => bail!("the log's reader has stopped"),
        }
        if std::mem::take(&mut is_stale) {
            terminal.draw(|canvas| screen::draw(canvas, frame.as_ref(), chosen))?;
        }
        if !event::poll(TICK)? {
            continue;
        }
        is_stale = true;
        let Event::Key(key) = event::read()? else { continue };
        let count = frame.as_ref().map_or(0, |frame| frame.devices.len()).max(1);
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => break,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => break,
            KeyCode::Down | KeyCode::Tab | KeyCode::Char('j') => chosen = (chosen + 1) % count,
            KeyCode::Up | KeyCode::BackTab | KeyCode::Char('k') => {
                chosen = (chosen + count - 1) % count
            }
            _ => {}
        }
    }
    Ok(())
}
