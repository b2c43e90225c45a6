//! Tells when a driver block was taken for a pool whose own blocks memtrace cannot see.

use heck::ToSnakeCase;
use memtrace_format::StackId;

use super::frame::{Frame, Origin};
use super::names::short_name;
use super::rules::Marks;
use super::stacks::Stacks;

/// How far outwards a library's pool is sought, and a program's own.
const MOST_CALLS: usize = 32;
const MOST_OWN_FRAMES: usize = 3;

const POOLS: &[&str] = &["pool", "mempool", "arena", "slab", "suballocator"];
/// One of these beside such a word shows that the function hands memory out, or gets more.
#[rustfmt::skip]
const ACTIONS: &[&str] = &[
    "grow", "expand", "extend", "refill", "reserve", "chunk", "block", "take", "get", "acquire",
    "add", "new", "init", "create", "push", "carve", "allocate", "allocator", "alloc", "malloc",
];
/// These make it a layer of a network, or a pool of something else.
#[rustfmt::skip]
const OTHER_POOLS: &[&str] = &[
    "thread", "worker", "task", "job", "process", "connection", "stream", "event", "max", "avg",
    "average", "mean", "adaptive", "roi", "layer", "forward", "backward",
];

/// Such as "RMM's pool". A framework that uses the driver's own pools keeps none itself.
pub(crate) fn opaque_pool(
    stacks: &Stacks,
    stack: StackId,
    is_stream_ordered: bool,
) -> Option<String> {
    let mut calls = stacks.calls(stack).take(MOST_CALLS);
    let growing =
        calls.find(|call| call.marks.contains(Marks::GROWS_OPAQUE_POOL)).and_then(|call| {
            let mut all = stacks.frameworks().iter();
            all.find(|it| it.marks(&call.frame).contains(Marks::GROWS_OPAQUE_POOL))
                .map(|it| it.name())
        });
    let tags = stacks.tags(stack);
    let may_be_a_pool = !is_stream_ordered && tags.library.is_none() && !tags.framework_pool;
    let unhooked = tags.opaque_pool.filter(|name| may_be_a_pool && !stacks.is_hooked(name));
    if let Some(owner) = growing.or(unhooked) {
        return Some(format!("{owner}'s pool"));
    }
    let frames = stacks.outside_libraries(stack).take(MOST_OWN_FRAMES);
    let (frame, name) =
        frames.filter_map(|it| Some((it, pool_in(it)?))).last().filter(|_| may_be_a_pool)?;
    let whose = if frame.origin == Origin::User { "the program's own" } else { "a library's own" };
    Some(format!("{whose} pool ({name})"))
}

/// The class or the function, if its name is that of a pool of memory.
fn pool_in(frame: &Frame) -> Option<String> {
    let path = short_name(frame.function.as_deref()?).replace('.', "::");
    let mut parts = path.rsplit("::");
    let (function, class) = (parts.next()?, parts.next().unwrap_or_default());
    let has =
        |name: &str, words: &[&str]| name.to_snake_case().split('_').any(|it| words.contains(&it));
    let acts = function == class || has(function, ACTIONS);
    let name = [class, function].into_iter().find(|name| has(name, POOLS))?;
    (acts && !has(class, OTHER_POOLS) && !has(function, OTHER_POOLS)).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pool_of_memory_is_named() {
        let pool = |name: &str| pool_in(&Frame { function: Some(name.into()), ..Frame::default() });
        for (function, name) in [
            ("gpu::Arena::grow(unsigned long)", "Arena"),
            ("DevicePool::DevicePool(unsigned long)", "DevicePool"),
            ("pool_alloc", "pool_alloc"),
            ("SlabCache.take", "SlabCache"),
        ] {
            assert_eq!(pool(function).as_deref(), Some(name));
        }
        for other in
            ["pool", "ThreadPool::add", "init_max_pool", "Pool::forward", "spool_add", "grow"]
        {
            assert_eq!(pool(other), None, "{other}");
        }
    }
}
