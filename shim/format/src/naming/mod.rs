//! Chooses a process's file: the log's own name for the first of a run, and a name beside it for
//! the others. An earlier run is moved aside first.

mod folder_lock;

use std::cmp::Reverse;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use self::folder_lock::FolderLock;
use crate::launcher::{self, LAUNCH};
use crate::{Header, Record, run};

/// Ranks whose starts are further apart are of different launches, whatever their variables say.
const LONGEST_LAUNCH_US: u64 = 600_000_000;
/// How many runs may have displaced ours while it was still going.
const RECENT_RUNS: usize = 32;
const LONGEST_HEADER: u64 = 1 << 20;

/// Writes the header into a new file.
pub type Begin<'a> = &'a mut dyn FnMut(&File, Header) -> io::Result<()>;

pub struct Claim {
    pub file: File,
    pub path: PathBuf,
    /// The file is the run's first.
    pub is_first: bool,
    /// Where an earlier run went.
    pub set_aside: Option<PathBuf>,
}

pub fn claim(output: &Path, me: &Header, begin: Begin) -> io::Result<Claim> {
    let first = &resolve(output)?;
    loop {
        // Most ranks find their run begun, and need no lock.
        if let Some(leader) = own_leader(first, me) {
            let mut claim = join(first, &leader, me, begin)?;
            if read_header(first).is_none_or(|now| now.run != leader.run) {
                follow(first, &leader, &mut claim)?;
            }
            return Ok(claim);
        }
        fs::create_dir_all(folder_of(first))?;
        if let Some(_lock) = FolderLock::take(first, || own_leader(first, me).is_some())? {
            return claim_under_lock(first, me, begin);
        }
    }
}

/// Moves an earlier run aside for a command that has yet to start, so that the run is not taken for
/// that command's if it never reaches the GPU. Returns where the run went.
///
/// `has_ended_here` says whether a log's process ran on this host and is gone.
pub fn vacate(
    output: &Path,
    me: &Header,
    has_ended_here: impl Fn(&Header) -> bool,
) -> io::Result<Option<PathBuf>> {
    let Ok(first) = &resolve(output) else { return Ok(None) };
    // The command may be a launcher, whose ranks will join those that other hosts have started.
    let may_be_ours = |leader: Box<Header>| {
        is_own_launch(me, first, &leader)
            || is_recent(me, &leader) && !has_ended_here(&leader) && lacks_ranks(first, &leader)
    };
    let is_needless = || {
        !fs::metadata(first).is_ok_and(|found| found.len() > 0)
            || read_header(first).is_some_and(may_be_ours)
    };
    if is_needless() {
        return Ok(None);
    }
    match FolderLock::take(first, is_needless)? {
        Some(_lock) if !is_needless() => move_aside(first, &earlier_runs(first)?, me),
        _ => Ok(None),
    }
}

fn claim_under_lock(first: &Path, me: &Header, begin: Begin) -> io::Result<Claim> {
    if let Some(leader) = own_leader(first, me) {
        return join(first, &leader, me, begin);
    }
    // Another run in this folder may have moved ours aside while it was going. But if the same
    // launch was started again since, the earlier one is not ours: it lacks our rank only because
    // it failed.
    let earlier = earlier_runs(first)?;
    let launch = me.variable(LAUNCH);
    let same_launch = |other: &Header| other.variable(LAUNCH) == launch;
    let mut repeated = read_header(first).is_none_or(|later| same_launch(&later));
    for (_, home) in earlier.iter().take(RECENT_RUNS) {
        let Some(leader) = read_header(home) else { continue };
        if same_tree(me, &leader) || (!repeated && is_own_launch(me, home, &leader)) {
            return join(home, &leader, me, begin);
        }
        repeated |= same_launch(&leader);
    }
    // An empty file, such as `mktemp` leaves, was made for this log and says who may read it.
    let mode = fs::metadata(first).ok().filter(|found| found.len() == 0).map(mode_of);
    let set_aside = move_aside(first, &earlier, me)?;
    Ok(Claim { is_first: true, set_aside, ..create(first, mode, me.clone(), begin)? })
}

/// Follows links, since it is their target that gets renamed, and refuses what is not a plain file.
fn resolve(output: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 16;
    let mut path = output.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::symlink_metadata(&path).map(|found| found.file_type()) {
            Ok(kind) if kind.is_dir() => path.push(run::DEFAULT_OUTPUT),
            // `/dev/stdout` leads to a descriptor, whose file is the program's own.
            Ok(kind) if kind.is_symlink() => match folder_of(&path).canonicalize()? {
                folder if folder.starts_with("/proc") => break,
                folder => path = folder.join(fs::read_link(&path)?),
            },
            Ok(kind) if !kind.is_file() => break,
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("it is not a regular file"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn read_header(path: &Path) -> Option<Box<Header>> {
    // Opening a named pipe would wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let mut line = Vec::new();
    BufReader::new(file.take(LONGEST_HEADER)).read_until(b'\n', &mut line).ok()?;
    match Record::parse(&line) {
        Ok(Some(Record::Header(header))) => Some(header),
        _ => None,
    }
}

fn same_tree(a: &Header, b: &Header) -> bool {
    let attempt =
        |header: &Header| launcher::attempt(&|name| header.variable(name).map(Into::into));
    a.variable(run::ID_VARIABLE) == b.variable(run::ID_VARIABLE) && attempt(a) == attempt(b)
}

/// The header of `first`, if that file is of our run.
fn own_leader(first: &Path, me: &Header) -> Option<Box<Header>> {
    read_header(first).filter(|leader| same_tree(me, leader) || is_own_launch(me, first, leader))
}

fn is_own_launch(me: &Header, first: &Path, leader: &Header) -> bool {
    let (Some(launch), Some(rank)) = (me.variable(LAUNCH), me.rank) else { return false };
    // A launch has each rank once: if another process tree has our rank, the job was run again.
    leader.variable(LAUNCH) == Some(launch)
        && is_recent(me, leader)
        && holder_of_rank(rank, first, leader).is_none_or(|holder| same_tree(me, &holder))
}

fn is_recent(me: &Header, leader: &Header) -> bool {
    leader.start_us.abs_diff(me.start_us) < LONGEST_LAUNCH_US
}

fn lacks_ranks(first: &Path, leader: &Header) -> bool {
    let mut ranks = 0..launcher::world_size(leader).unwrap_or(0);
    ranks.any(|rank| holder_of_rank(rank, first, leader).is_none())
}

/// A process of `leader`'s run that has this rank.
fn holder_of_rank(rank: u32, first: &Path, leader: &Header) -> Option<Box<Header>> {
    if leader.rank == Some(rank) {
        return Some(leader.clone().into());
    }
    let label = rank_label(rank);
    let usual = read_header(&run::beside(first, &label))?;
    if usual.run == leader.run {
        return Some(usual);
    }
    // That name is held by the rest of a run whose first file someone has removed.
    let prefix = format!(".{label}-");
    let is_named =
        |path: &PathBuf| run::stem_suffix(first, path).is_some_and(|it| it.starts_with(&prefix));
    let others = neighbours(first).ok()?.into_iter().filter(is_named);
    others.filter_map(|path| read_header(&path)).find(|other| other.run == leader.run)
}

fn rank_label(rank: u32) -> String {
    format!("rank{rank}")
}

/// Its owner must be able to open a log again.
fn mode_of(file: fs::Metadata) -> u32 {
    file.permissions().mode() & 0o666 | 0o600
}

fn create(path: &Path, mode: Option<u32>, header: Header, begin: Begin) -> io::Result<Claim> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(mode.unwrap_or(0o666));
    let file = options.open(path)?;
    if let Some(mode) = mode {
        // This only gives back what the umask took, and some file systems have no modes.
        let _ = file.set_permissions(Permissions::from_mode(mode));
    }
    if let Err(error) = begin(&file, header) {
        // Half a header is no log. The first error is the one to report.
        let _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(Claim { file, path: path.into(), is_first: false, set_aside: None })
}

fn join(first: &Path, leader: &Header, me: &Header, begin: Begin) -> io::Result<Claim> {
    let rank = me.rank.map(rank_label);
    let pid = format!("{}pid{}", rank.as_ref().map_or(String::new(), |r| r.clone() + "-"), me.pid);
    // `exec` keeps the pid, and other hosts have the same ones.
    let labels = rank.into_iter().chain([pid.clone()]).chain((2..).map(|n| format!("{pid}-{n}")));
    let header = Header { run: leader.run.clone(), ..me.clone() };
    let mode = fs::metadata(first).ok().map(mode_of);
    labels
        .map(|label| create(&run::beside(first, &label), mode, header.clone(), begin))
        .find(|made| !made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists))
        .unwrap_or_else(|| Err(ErrorKind::AlreadyExists.into()))
}

/// Our run was moved aside while we joined it, and may have left our file behind.
fn follow(first: &Path, leader: &Header, claim: &mut Claim) -> io::Result<()> {
    let _lock = FolderLock::take(first, || false)?;
    let is_home = |(_, at): &(u32, PathBuf)| read_header(at).is_some_and(|h| h.run == leader.run);
    if let Some((_, home)) = earlier_runs(first)?.into_iter().find(is_home) {
        move_siblings(first, &home, |sibling| sibling.run == leader.run)?;
        claim.path = sibling_at(first, &claim.path, &home).unwrap_or(claim.path.clone());
    }
    Ok(())
}

fn neighbours(first: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder_of(first))?.flatten().map(|entry| entry.path()).collect())
}

/// The number and first file of each run that has been set aside, the latest first.
fn earlier_runs(first: &Path) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut numbers: Vec<_> =
        neighbours(first)?.iter().filter_map(|path| run::set_aside_number(first, path)).collect();
    numbers.sort_unstable_by_key(|&number| Reverse(number));
    numbers.dedup();
    Ok(numbers.into_iter().map(|number| (number, run::set_aside(first, number))).collect())
}

/// Frees the name `first`. Returns where its run went, if it had one.
fn move_aside(
    first: &Path,
    earlier: &[(u32, PathBuf)],
    me: &Header,
) -> io::Result<Option<PathBuf>> {
    let number = earlier.first().map_or(1, |(number, _)| number.saturating_add(1));
    let to = &run::set_aside(first, number);
    match fs::metadata(first) {
        Err(_) => return Ok(None),
        Ok(found) if found.len() == 0 => return fs::remove_file(first).map(|()| None),
        Ok(_) => fs::rename(first, to)?,
    }
    if let Some(old) = read_header(to) {
        let old_tree = old.variable(run::ID_VARIABLE);
        // One sampler may watch several attempts.
        let sampled = old_tree.filter(|&tree| Some(tree) != me.variable(run::ID_VARIABLE));
        move_siblings(first, to, |sibling| match sibling.sampler {
            true => Some(sibling.run.as_str()) == sampled,
            false => sibling.run == old.run,
        })?;
    }
    Ok(Some(to.into()))
}

/// The name that `path`, if it lies beside `first`, has beside `home`.
fn sibling_at(first: &Path, path: &Path, home: &Path) -> Option<PathBuf> {
    Some(run::beside(home, run::stem_suffix(first, path)?.strip_prefix('.')?))
}

fn move_siblings(first: &Path, home: &Path, belongs: impl Fn(&Header) -> bool) -> io::Result<()> {
    for path in neighbours(first)? {
        if let Some(to) = sibling_at(first, &path, home)
            && read_header(&path).is_some_and(|header| belongs(&header))
            && !to.exists()
        {
            // One that stays is still told apart by its run's id.
            let _ = fs::rename(path, to);
        }
    }
    Ok(())
}
