//! Tells a shell that takes typed commands, each of which is a run of its own.

const SHELLS: [&str; 11] =
    ["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "nu"];

/// Whether these arguments start a shell with neither a script nor a command.
pub(super) fn is_interactive<'a>(mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    let program = arguments.next().unwrap_or_default();
    // A login shell's name starts with a dash.
    let name = program.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    if !SHELLS.iter().any(|shell| shell.as_bytes() == name.strip_prefix(b"-").unwrap_or(name)) {
        return false;
    }
    while let Some(argument) = arguments.next() {
        match argument {
            b"--rcfile" | b"--init-file" | b"--init-command" | [b'-' | b'+', .., b'o' | b'O'] => {
                arguments.next();
            }
            [b'-', b'-', long @ ..] if long.starts_with(b"command") => return false,
            [b'-', b'-', ..] | [b'+', ..] => {}
            [b'-', flags @ ..] if flags.contains(&b'c') => return false,
            [b'-', flags @ ..] if flags.contains(&b's') => return true,
            [b'-', ..] => {}
            _script => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_or_a_command_makes_a_shell_one_run() {
        let check = |line: &str| is_interactive(line.split(' ').map(str::as_bytes));
        for typed in ["-bash", "/bin/zsh -il", "bash --rcfile x -i", "bash --norc -o vi", "sh -s a"]
        {
            assert!(check(typed), "{typed}");
        }
        for scripted in ["bash -lc x", "sh job.sh", "bash -eo pipefail job.sh", "python", "ssh"] {
            assert!(!check(scripted), "{scripted}");
        }
    }
}
