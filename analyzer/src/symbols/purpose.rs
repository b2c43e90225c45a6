//! What a native function's name suggests about its part in an allocation.

use heck::ToSnakeCase;

use super::names::short_name;

const MAKING_WORDS: &[&str] = &["make", "create", "new", "upload", "zeros", "buffer"];
/// Words that say nothing of what memory is for.
#[rustfmt::skip]
const GENERIC_WORDS: &[&str] = &[
    "my", "gpu", "device", "dev", "cuda", "cu", "hip", "host", "pinned", "managed", "async", "mem",
    "memory", "bytes", "raw", "checked", "check", "safe", "try", "do", "or", "die", "impl",
    "wrapper", "helper", "internal", "detail", "zeroed", "zeros", "aligned",
];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Purpose {
    /// `my_alloc` or `Arena::allocate`: a wrapper, whoever calls it.
    Generic,
    /// A constructor, `resize` or `reserve`: the same, if it allocates in one place.
    Container,
    /// `make_grid`: it may fill what it allocates, and still be a wrapper for several callers.
    Maker,
    #[default]
    Other,
}

impl Purpose {
    pub fn of(function: &str) -> Self {
        let path = short_name(function);
        let mut parts = path.rsplit("::");
        let (name, class) = (parts.next().unwrap_or_default(), parts.next());
        let snake = name.to_snake_case();
        let words = || snake.split('_').filter(|word| !word.is_empty());
        let is_plain = |word| is_allocating(word) || GENERIC_WORDS.contains(&word);
        let allocates = words().any(is_allocating);
        if name.starts_with("operator new") || allocates && words().all(is_plain) {
            Self::Generic
        } else if class == Some(name) || matches!(name, "resize" | "reserve") {
            Self::Container
        } else if allocates || words().any(|word| MAKING_WORDS.contains(&word)) {
            Self::Maker
        } else {
            Self::Other
        }
    }
}

/// `alloc`, `xmalloc`, `dalloc`...
fn is_allocating(word: &str) -> bool {
    word.ends_with("alloc") || matches!(word, "allocate" | "allocator")
}
