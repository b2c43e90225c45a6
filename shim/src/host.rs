//! Calling the C library without the traced program noticing.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use crate::signals;

/// Runs `work`, and puts `errno` back.
#[inline(always)]
pub(crate) fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: it returns the address of this thread's `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: the address is valid for as long as the thread lives.
    let before = unsafe { *errno };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = before };
    result
}

static STARTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_start() {
    STARTED.store(true, Ordering::Relaxed);
}

/// Whether the shim's constructor has run. Until then the program's allocator may not be ready.
pub(crate) fn has_started() -> bool {
    STARTED.load(Ordering::Relaxed)
}

/// ThreadSanitizer's functions that make it ignore a thread, and heed it again.
static RACE_DETECTOR: OnceBox<[extern "C" fn(); 2]> = OnceBox::new();

pub(crate) fn set_race_detector(functions: [extern "C" fn(); 2]) {
    RACE_DETECTOR.get_or_init(|| functions.into());
}

/// Runs the shim's own work, hidden from `errno` and from ThreadSanitizer. That would see the
/// shim's calls of `memcpy` and `free` but not the atomics that order them, and report races.
#[inline(always)]
pub(crate) fn invisibly<R>(work: impl FnOnce() -> R) -> R {
    let detector = RACE_DETECTOR.get();
    detector.inspect(|[ignore, _]| ignore());
    let result = keeping_errno(work);
    detector.inspect(|[_, heed]| heed());
    result
}

/// As `invisibly`, and no panic reaches the program either.
#[inline]
pub(crate) fn guarded(work: impl FnOnce()) {
    invisibly(|| drop(catch_unwind(AssertUnwindSafe(work))));
}

/// Gives the thread its own signal mask back, even after a panic.
struct Mask(libc::sigset_t);

impl Drop for Mask {
    fn drop(&mut self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Runs `work` with `pthread_cancel` held off. Most file calls would otherwise end a cancelled
/// thread in the middle of a hook, where the program does not expect it.
pub(crate) fn uncancelled<R>(work: impl FnOnce() -> R) -> R {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    }
    let mut before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
    let result = work();
    pthread_setcancelstate(before, &mut 0);
    result
}

/// Gives another thread or process a moment.
pub(crate) fn pause() {
    uncancelled(|| std::thread::sleep(std::time::Duration::from_micros(200)));
}

/// Runs a write that might raise a signal, and makes it fail with an error instead.
pub(crate) fn without_write_signals<T>(
    write: impl FnOnce() -> std::io::Result<T>,
) -> std::io::Result<T> {
    let mut before = signals::set_of(&[]);
    let blocked = signals::set_of(&[libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU]);
    // SAFETY: both sets are initialised.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before) };
    let _restore = Mask(before);
    let result = write();
    let raised = match result.as_ref().err().and_then(std::io::Error::raw_os_error) {
        Some(libc::EPIPE) => Some(libc::SIGPIPE),
        Some(libc::EFBIG) => Some(libc::SIGXFSZ),
        _ => None,
    };
    if let Some(signal) = raised {
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the timeout are initialised, and the signal's details are not wanted.
        unsafe { libc::sigtimedwait(&signals::set_of(&[signal]), ptr::null_mut(), &at_once) };
    }
    result
}

pub(crate) fn thread_id() -> u32 {
    // SAFETY: the call has no arguments. glibc has a wrapper only from 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Copies memory of this process that may not be readable, such as a device's.
pub(crate) fn read_memory(address: usize, into: &mut [u8]) -> std::io::Result<()> {
    read_memory_as(thread_id(), address, into)
}

/// `thread` is the calling one: the process's own id no longer serves once its first has exited.
pub(crate) fn read_memory_as(thread: u32, address: usize, into: &mut [u8]) -> std::io::Result<()> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
    let (call, thread) = (libc::SYS_process_vm_readv, thread as usize);
    // SAFETY: the kernel writes only to `into`, and checks the other range itself.
    match unsafe { libc::syscall(call, thread, &local, 1usize, &remote, 1usize, 0usize) } {
        -1 => Err(std::io::Error::last_os_error()),
        count if count as usize == into.len() => Ok(()),
        _ => Err(std::io::Error::from_raw_os_error(libc::EFAULT)),
    }
}

/// `rt_sigprocmask` reads its set before it refuses a bad operation, and no sandbox forbids it.
pub(crate) fn is_readable(word: usize) -> bool {
    // SAFETY: the operation is invalid, so the call changes nothing.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, word, 0usize, size_of::<usize>()) };
    std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// What a descriptor refers to.
#[derive(Clone, Copy)]
pub(crate) struct FileStatus {
    /// The device and inode.
    pub identity: (u64, u64),
    pub size: u64,
    pub links: u64,
}

impl FileStatus {
    pub(crate) fn of(fd: c_int) -> Option<Self> {
        Self::by_statx(fd).or_else(|| Self::by_fstat(fd))
    }

    /// Asks for no times, which on NFS would first flush the file to the server.
    fn by_statx(fd: c_int) -> Option<Self> {
        let mut status = MaybeUninit::<libc::statx>::zeroed();
        let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
        let wanted = libc::STATX_INO | libc::STATX_SIZE | libc::STATX_NLINK;
        // SAFETY: the path is a C string, and `status` is valid for writing and as zeros.
        let status = unsafe {
            let out = status.as_mut_ptr();
            (libc::syscall(libc::SYS_statx, fd, c"".as_ptr(), flags, wanted, out) == 0)
                .then(|| status.assume_init())?
        };
        let device = libc::makedev(status.stx_dev_major, status.stx_dev_minor);
        let links = status.stx_nlink.into();
        Some(Self { identity: (device, status.stx_ino), size: status.stx_size, links })
    }

    /// Exact even on a network, and works on kernels and in containers that lack `statx`.
    pub(crate) fn by_fstat(fd: c_int) -> Option<Self> {
        let mut status = MaybeUninit::uninit();
        // SAFETY: `status` is read only after the call has filled it in.
        let status =
            unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init())? };
        #[allow(clippy::useless_conversion, reason = "the count has 32 bits on aarch64")]
        let (size, links) = (status.st_size as u64, status.st_nlink.into());
        Some(Self { identity: (status.st_dev, status.st_ino), size, links })
    }
}
