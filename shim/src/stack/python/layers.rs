//! Tells a model's modules apart, and finds each one's name in its parent.
//!
//! An address alone does not stand for a module, since the next one made may get it. So each use
//! follows again the words that led to the module when it was defined.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use memtrace_format::{Address, Handle, Layer, LayerId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::dicts::{Entry, Reader, Trail};
use super::interpreter;
use super::objects::Object;
use crate::clock;
use crate::log::Writer;
use crate::log::ids::{self, Allowance};

/// Dicts that every `nn.Module` makes for itself. The first holds its members. The last stays as
/// it is once the module is built, so its version tells the module from others at its address.
const OWN_DICTS: [&str; 4] = ["_modules", "_parameters", "_buffers", "_load_state_dict_post_hooks"];
/// How many modules' members are searched for one module.
const MOST_SEARCHED: usize = 512;
/// A class that is missing from a parent this often is made on the spot, and no longer looked for.
const MOST_MISSES: u32 = 8;
const MOST_WEIGHTS: usize = 64;
const MOST_KNOWN: usize = 1 << 16;

/// An object whose `forward` is running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Module {
    pub object: Object,
    /// A hash of its class's name.
    pub class: u64,
}

/// The module that called another, if one did.
type Parent = (LayerId, Option<Object>);

struct Known {
    id: LayerId,
    /// From the module to its own dicts, and from its parent to the module.
    trails: [Trail; 2],
}

/// The layers that one lane has defined.
#[derive(Default)]
pub(super) struct Layers {
    known: FxHashMap<(Module, Parent), Known>,
    /// By parent, class, name and instance.
    ids: FxHashMap<(LayerId, u64, String, u64), LayerId>,
    misses: FxHashMap<(LayerId, u64), u32>,
    /// Where each string of `OWN_DICTS` was last seen.
    own_keys: [usize; OWN_DICTS.len()],
}

impl Layers {
    /// `source_names` gives the strings that may be logged: any other could be the program's data.
    #[inline]
    pub(super) fn of(
        &mut self,
        module: Module,
        parent: Parent,
        source_names: &dyn Fn() -> FxHashSet<usize>,
        log: &mut Writer,
    ) -> LayerId {
        let is_same = |Known { trails: [own, from_parent], .. }: &&Known| {
            own.holds(module.object) && parent.1.is_none_or(|parent| from_parent.holds(parent))
        };
        match self.known.get(&(module, parent)).filter(is_same) {
            Some(known) => known.id,
            None => self.define(module, parent, source_names, log),
        }
    }

    #[cold]
    fn define(
        &mut self,
        module: Module,
        parent: Parent,
        source_names: &dyn Fn() -> FxHashSet<usize>,
        log: &mut Writer,
    ) -> LayerId {
        static ALLOWANCE: Allowance = Allowance::new();
        let internals = interpreter::get().and_then(|found| found.internals.as_ref().ok());
        let Some(internals) = internals else { return LayerId::NONE };
        let (reader, address) = (Reader::new(&internals.layout), module.object.address());

        let mut own = Trail::default();
        let dict = reader.attributes(address, &mut own);
        let entries = dict.and_then(|dict| reader.entries(dict, &mut own)).unwrap_or_default();
        let own_dicts: [_; OWN_DICTS.len()] = std::array::from_fn(|which| {
            let entry = self.own_dict(which, &entries, &reader);
            entry.inspect(|&entry| own.enter(entry)).map(|entry| entry.value.1)
        });
        let version = own_dicts[3].and_then(|dict| reader.version(dict, &mut own));
        // One that has set no attribute has no dict yet, and so nothing to tell it from the next.
        let parts = (module, dict, own_dicts, version);
        let instance = if entries.is_empty() { 0 } else { FxBuildHasher.hash_one(parts) };

        let is_sought = self.misses.get(&(parent.0, module.class)).is_none_or(|&n| n < MOST_MISSES);
        let searched = parent.1.filter(|_| is_sought);
        let found = searched.and_then(|parent| self.search(parent.address(), address, &reader));
        if searched.is_some() && found.is_none() {
            *self.misses.entry((parent.0, module.class)).or_default() += 1;
        }
        let (keys, from_parent) = found.unwrap_or_default();
        let name = name(&keys, &reader, source_names);

        let mut key = (parent.0, module.class, name, instance);
        if !self.ids.contains_key(&key) && !ALLOWANCE.take() {
            key.3 = 0;
        }
        let id = *self.ids.entry(key).or_insert_with_key(|(parent, _, name, instance)| {
            let class = String::from_utf8_lossy(module.object.class_name()).into_owned();
            let (id, parent, instance) = (ids::layer(), *parent, Handle(*instance));
            let tables = own_dicts[1..3].iter().flatten();
            let tensors = tables
                .flat_map(|&dict| reader.entries(dict, &mut Trail::default()).unwrap_or_default());
            let storages =
                tensors.take(MOST_WEIGHTS).filter_map(|entry| reader.storage(entry.value.1));
            let weights: Vec<_> = storages.map(|address| Address(address as u64)).collect();
            let seen = if weights.is_empty() { 0 } else { clock::elapsed() };
            log.write(&Layer { id, parent, class, name: name.clone(), instance, weights, seen });
            id
        });
        if self.known.len() >= MOST_KNOWN {
            self.known.clear();
        }
        self.known.insert((module, parent), Known { id, trails: [own, from_parent] });
        id
    }

    fn own_dict(&mut self, which: usize, entries: &[Entry], reader: &Reader) -> Option<Entry> {
        let is_named = |it: &&Entry| reader.name(it.key.1).is_some_and(|n| n == OWN_DICTS[which]);
        let known = entries.iter().find(|entry| entry.key.1 == self.own_keys[which]);
        let entry = known.or_else(|| entries.iter().find(is_named))?;
        self.own_keys[which] = entry.key.1;
        Some(*entry)
    }

    /// The way from `parent` to `wanted`: each key, with its place among its dict's. It may lead
    /// through containers, whose `forward` never runs.
    fn search(
        &mut self,
        parent: usize,
        wanted: usize,
        reader: &Reader,
    ) -> Option<(Vec<(usize, usize)>, Trail)> {
        let mut waiting = VecDeque::from([(parent, Vec::new(), Trail::default())]);
        for _ in 0..MOST_SEARCHED {
            let (module, keys, mut trail) = waiting.pop_front()?;
            let members = self.members(module, &mut trail, reader).unwrap_or_default();
            let to = |(place, &entry): (usize, &Entry)| {
                let (keys, mut trail) =
                    ([&keys[..], &[(entry.key.1, place)]].concat(), trail.clone());
                trail.enter(entry);
                (entry.value.1, keys, trail)
            };
            let members = members.iter().enumerate();
            if let Some((_, keys, trail)) =
                members.clone().find(|it| it.1.value.1 == wanted).map(to)
            {
                return Some((keys, trail));
            }
            waiting.extend(members.take(MOST_SEARCHED - waiting.len()).map(to));
        }
        None
    }

    fn members(&mut self, module: usize, trail: &mut Trail, reader: &Reader) -> Option<Vec<Entry>> {
        let attributes = reader.entries(reader.attributes(module, trail)?, trail)?;
        let members = self.own_dict(0, &attributes, reader)?;
        trail.enter(members);
        reader.entries(members.value.1, trail)
    }
}

/// A key that the source does not spell out is given by its place, as in `heads.#2`.
fn name(
    keys: &[(usize, usize)],
    reader: &Reader,
    source_names: &dyn Fn() -> FxHashSet<usize>,
) -> String {
    let in_source = if keys.is_empty() { FxHashSet::default() } else { source_names() };
    let part = |&(key, place): &(usize, usize)| {
        let text = reader.name(key);
        let text = text.filter(|text| in_source.contains(&key) || *text == place.to_string());
        text.unwrap_or_else(|| format!("#{place}"))
    };
    keys.iter().map(part).collect::<Vec<_>>().join(".")
}
