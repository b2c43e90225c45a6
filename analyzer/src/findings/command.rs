//! The command that started a Python program, for advice that says to run it again.

use std::path::Path;

use crate::base::shell::quoted;
use crate::replay::Trace;

/// As a shell must be given it. A log never holds the command line, so this lacks the script's own
/// arguments, and is `None` for a rank of a launch.
pub(super) fn python_command(trace: &Trace) -> Option<String> {
    script(trace).filter(|_| trace.header.rank.is_none()).map(|script| format!("python {script}"))
}

fn script(trace: &Trace) -> Option<String> {
    trace.stacks.ids().find_map(|stack| {
        let frames: Vec<_> = trace.stacks.python_frames(stack).collect();
        let is_runpy =
            |at: &usize| frames[*at].file.as_deref().is_some_and(|it| it.contains("runpy"));
        let main = &frames[(0..frames.len()).rev().find(|at| !is_runpy(at))?];
        let file = Path::new(main.file.as_deref().filter(|file| !file.starts_with('<'))?);
        let relative = file.strip_prefix(&trace.header.cwd).unwrap_or(file).to_str()?;
        let words = match is_runpy(&(frames.len() - 1)) {
            true => {
                let module = relative.strip_suffix(".py").filter(|it| !it.starts_with('/'))?;
                format!("-m {}", quoted(module.replace('/', ".").trim_end_matches(".__main__")))
            }
            false => quoted(relative),
        };
        (main.function.as_deref() == Some("<module>")).then_some(words)
    })
}
