//! What an instance holds in place: its `__dict__` and its slots.

use super::api::Python;
use super::pages::Pages;
use crate::stack::python::layout::{DictLayout, common};
use crate::stack::python::objects::Object;

const MOST_MEMBERS: isize = 64;

pub(super) struct Member {
    /// The type that declares it.
    pub class: Object,
    /// The address of a C string.
    pub name: usize,
    pub value: usize,
}

/// Those that hold objects, from each type's table of `PyMemberDef`: a name, a kind and an offset.
pub(super) fn of(object: Object, pages: &mut Pages) -> Vec<Member> {
    const OBJECT_KINDS: [usize; 2] = [6, 16];
    let mut members = Vec::new();
    for class in object.class().lineage() {
        let Some(table) = class.follow(common::TYPE_MEMBERS).map(Object::address) else { continue };
        for at in (0..MOST_MEMBERS).map(|nth| 40 * nth) {
            let Some(name) = pages.pointer(table, at) else { break };
            let holds_object =
                pages.word(table, at + 8).is_some_and(|it| OBJECT_KINDS.contains(&(it & 0xff)));
            let offset = pages.word(table, at + 16).filter(|_| holds_object);
            let value = offset.and_then(|offset| pages.pointer(object.address(), offset as isize));
            members.extend(value.map(|value| Member { class, name, value }));
        }
    }
    members
}

/// A tensor's own traversal reads its graph, which a backward pass may be changing. This is the rest.
pub(super) fn of_tensor(tensor: Object, python: Python, pages: &mut Pages) -> Vec<Object> {
    let slots = of(tensor, pages).into_iter().filter(|member| member.class.is_heap_type());
    slots.filter_map(|member| python.object(member.value)).chain(dict_of(tensor, python)).collect()
}

/// An object's `__dict__`, if it has been made.
pub(super) fn dict_of(object: Object, python: Python) -> Option<Object> {
    let class = object.class();
    let is_managed = matches!(python.layout().dict, DictLayout::Compact { .. })
        && class.read::<usize>(common::TYPE_FLAGS) & common::MANAGED_DICT_FLAG != 0;
    let offset = match is_managed {
        true => common::MANAGED_DICT,
        false => Some(class.read::<isize>(common::TYPE_DICT_OFFSET)).filter(|&it| it > 0)?,
    };
    // SAFETY: its type says that the word is there.
    let word = unsafe { (object.address().wrapping_add_signed(offset) as *const usize).read() };
    // In 3.12 an odd word points to bare values.
    python.object(word).filter(|_| word % 2 == 0)
}
