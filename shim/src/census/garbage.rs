//! The objects that no name reaches: garbage that waits for the collector, or native code's own.

use memtrace_format::Via;
use rustc_hash::FxHashMap;

use super::classes::Class;
use super::members;
use super::walk::{Root, Walk};
use crate::stack::python::layout::Offset;
use crate::stack::python::objects::Object;

/// The heads of the collector's lists lie within this many bytes before its `collecting` flag.
const HEADS_BEFORE_FLAG: usize = 512;
/// The collector's two words come just before each object.
const LINKS: usize = 16;
const LONGEST_SEARCH: usize = 100_000;
const MOST_LEFT: usize = 500_000;

pub(super) fn walk_the_rest(walk: &mut Walk) {
    if walk.is_cut() {
        return;
    }
    let python = walk.python;
    let rest = unreached(walk);
    if !rest.iter().any(|&object| walk.classes.of(object).is_tensor()) {
        return;
    }
    // As the collector does: a reference that none of them explains comes from outside.
    let count = |&object: &Object| (object, i64::from(object.read::<u32>(Offset::START)));
    let mut references: FxHashMap<_, _> = rest.iter().map(count).collect();
    for &object in &rest {
        let mut subtract = |child| references.get_mut(&child).into_iter().for_each(|it| *it -= 1);
        match walk.classes.of(object) {
            Class::Tensor => {
                members::of_tensor(object, python, &mut walk.pages).into_iter().for_each(subtract)
            }
            _ => python.referents(object, &mut subtract),
        }
    }
    // Only a thread's own state refers to its context.
    for &object in rest.iter().filter(|object| is_context(**object)) {
        walk.add_root(object, Root { name: "<a ContextVar>".into(), ..Root::default() });
    }
    walk.run();
    for &object in rest.iter().filter(|&object| references[object] > 0) {
        walk.add_root(object, Root { via: Via::Unnamed, ..Root::default() });
    }
    walk.run();
    // An instance names a cycle better than its dict or a list in it does.
    let is_instance = |walk: &mut Walk, it: Object| {
        it.class().is_heap_type() && walk.classes.of(it) == Class::Other
    };
    for instances_only in [true, false] {
        for &object in &rest {
            if !walk.has_seen(object) && (!instances_only || is_instance(walk, object)) {
                walk.add_root(object, Root { via: Via::Garbage, ..Root::default() });
                walk.run();
            }
        }
    }
}

/// `gc.get_objects` would run the program's audit hooks, so this follows the lists itself. A ring of
/// links is one of the collector's if it has an object that the walk has seen.
fn unreached(walk: &mut Walk) -> Vec<Object> {
    let python = walk.python;
    let flag = (python.state.address() + python.layout().collecting.bytes()) / 8 * 8;
    let mut rest = Vec::new();
    for head in (flag - HEADS_BEFORE_FLAG..flag).step_by(8) {
        if !is_list(head, walk) {
            continue;
        }
        // SAFETY: each link of the collector's list leads to a live object's links, or to the head.
        let next = |&link: &usize| Some(unsafe { (link as *const usize).read() } & !3);
        let links = std::iter::successors(next(&head), next).take_while(|&link| link != head);
        let objects = links.filter_map(|link| python.object(link + LINKS));
        let room = MOST_LEFT - rest.len();
        rest.extend(objects.filter(|&object| !walk.has_seen(object)).take(room));
    }
    rest
}

fn is_list(head: usize, walk: &mut Walk) -> bool {
    let mut link = head;
    for _ in 0..LONGEST_SEARCH {
        let Some(next) = walk.pages.pointer(link, 0).map(|next| next & !3) else { return false };
        if next == head || walk.pages.word(next, 8).map(|back| back & !3) != Some(link) {
            return false;
        }
        if walk.python.object(next.wrapping_add(LINKS)).is_some_and(|object| walk.has_seen(object))
        {
            return true;
        }
        link = next;
    }
    false
}

/// The type's name lacks its module in 3.9.
fn is_context(object: Object) -> bool {
    [&b"_contextvars.Context"[..], b"Context"].contains(&object.class_name())
        && !object.class().is_heap_type()
}
