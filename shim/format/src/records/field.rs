//! How each type of value is written and read.

use serde_json::Value;
use smallvec::SmallVec;

use super::cursor::{Cursor, needs_escape};
use super::digits::decimal_digits;

/// Where a line is written.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);

    /// Puts the first `length` bytes. A sink with room to spare may copy all `N`, which is faster.
    #[inline(always)]
    fn put_prefix<const N: usize>(&mut self, bytes: &[u8; N], length: usize) {
        self.put(&bytes[..length]);
    }
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn put_prefix<const N: usize>(&mut self, bytes: &[u8; N], length: usize) {
        let end = self.len() + length;
        self.extend_from_slice(bytes);
        self.truncate(end);
    }
}

/// A value in a record. One that equals its default is left out of the line.
pub trait Field: Sized + Default + PartialEq {
    fn write(&self, out: &mut impl Sink);

    /// Reads the form that `write` gives. Where it succeeds, it agrees with `from_json`.
    fn scan(cursor: &mut Cursor) -> Option<Self>;

    /// Reads any form that a JSON tool may have rewritten the value to.
    fn from_json(value: &Value) -> Option<Self>;

    /// Visits the number of each stack that the value names.
    #[inline(always)]
    fn each_stack(&self, _visit: &mut impl FnMut(u32)) {}
}

#[inline(never)]
fn write_decimal(value: u64, out: &mut impl Sink) {
    const NINE_DIGITS: u64 = 100_000_000;
    if value >= NINE_DIGITS {
        (value / NINE_DIGITS).write(out);
        return out.put(&decimal_digits(value % NINE_DIGITS).0.to_le_bytes());
    }
    let (digits, zeros) = decimal_digits(value);
    out.put_prefix(&(digits >> (8 * zeros)).to_le_bytes(), 8 - zeros);
}

impl Field for u64 {
    #[inline(always)]
    fn write(&self, out: &mut impl Sink) {
        match *self {
            ..10 => out.put(&[b'0' + *self as u8]),
            value => write_decimal(value, out),
        }
    }

    #[inline(always)]
    fn scan(cursor: &mut Cursor) -> Option<Self> {
        cursor.decimal()
    }

    fn from_json(value: &Value) -> Option<Self> {
        // `jq` rewrites a size such as SIZE_MAX, which only a failed request has, as a float.
        let whole = |number: &f64| *number >= 0.0 && number.fract() == 0.0;
        value.as_u64().or_else(|| value.as_f64().filter(whole).map(|number| number as u64))
    }
}

impl Field for u32 {
    #[inline(always)]
    fn write(&self, out: &mut impl Sink) {
        u64::from(*self).write(out);
    }

    #[inline(always)]
    fn scan(cursor: &mut Cursor) -> Option<Self> {
        cursor.short_decimal()
    }

    fn from_json(value: &Value) -> Option<Self> {
        u64::from_json(value)?.try_into().ok()
    }
}

impl Field for bool {
    #[inline(always)]
    fn write(&self, out: &mut impl Sink) {
        out.put(if *self { b"true" } else { b"false" });
    }

    #[inline(always)]
    fn scan(cursor: &mut Cursor) -> Option<Self> {
        cursor.eat(b"true").then_some(true)
    }

    fn from_json(value: &Value) -> Option<Self> {
        value.as_bool()
    }
}

impl Field for String {
    fn write(&self, out: &mut impl Sink) {
        out.put(b"\"");
        for piece in self.as_bytes().split_inclusive(|&byte| needs_escape(byte)) {
            match piece.split_last() {
                Some((&last, plain)) if needs_escape(last) => {
                    out.put(plain);
                    out.put(b"\\u00");
                    out.put(&[hex_digit(last >> 4), hex_digit(last & 15)]);
                }
                _ => out.put(piece),
            }
        }
        out.put(b"\"");
    }

    fn scan(cursor: &mut Cursor) -> Option<Self> {
        cursor.plain_string().map(str::to_owned)
    }

    fn from_json(value: &Value) -> Option<Self> {
        value.as_str().map(str::to_owned)
    }
}

#[inline(always)]
fn hex_digit(nibble: u8) -> u8 {
    b"0123456789abcdef"[usize::from(nibble & 15)]
}

/// For a value whose zero differs from "not measured".
impl<T: Field> Field for Option<T> {
    #[inline(always)]
    fn write(&self, out: &mut impl Sink) {
        match self {
            Some(value) => value.write(out),
            None => out.put(b"null"),
        }
    }

    #[inline(always)]
    fn scan(cursor: &mut Cursor) -> Option<Self> {
        T::scan(cursor).map(Some)
    }

    fn from_json(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_json(value).map(Some) }
    }
}

#[inline(always)]
fn write_list<T: Field>(items: &[T], out: &mut impl Sink) {
    out.put(b"[");
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.put(b",");
        }
        item.write(out);
    }
    out.put(b"]");
}

impl<T: Field + Copy> Field for [T; 3] {
    #[inline(always)]
    fn write(&self, out: &mut impl Sink) {
        write_list(self, out);
    }

    #[inline(always)]
    fn scan(cursor: &mut Cursor) -> Option<Self> {
        let mut items = [T::default(); 3];
        for (item, separator) in items.iter_mut().zip([b"[", b",", b","]) {
            cursor.expect(separator)?;
            *item = T::scan(cursor)?;
        }
        cursor.expect(b"]").map(|()| items)
    }

    fn from_json(value: &Value) -> Option<Self> {
        Vec::from_json(value)?.try_into().ok()
    }
}

macro_rules! list_field {
    ($list:ty) => {
        impl<T: Field> Field for $list {
            #[inline(always)]
            fn write(&self, out: &mut impl Sink) {
                write_list(self, out);
            }

            #[inline(always)]
            fn scan(cursor: &mut Cursor) -> Option<Self> {
                cursor.expect(b"[")?;
                let mut items = Self::new();
                loop {
                    items.push(T::scan(cursor)?);
                    if !cursor.eat(b",") {
                        return cursor.expect(b"]").map(|()| items);
                    }
                }
            }

            fn from_json(value: &Value) -> Option<Self> {
                value.as_array()?.iter().map(T::from_json).collect()
            }
        }
    };
}

list_field!(Vec<T>);
list_field!(SmallVec<[T; 6]>);
list_field!(SmallVec<[T; 2]>);

impl<A: Field, B: Field> Field for (A, B) {
    fn write(&self, out: &mut impl Sink) {
        out.put(b"[");
        self.0.write(out);
        out.put(b",");
        self.1.write(out);
        out.put(b"]");
    }

    fn scan(cursor: &mut Cursor) -> Option<Self> {
        cursor.expect(b"[")?;
        let first = A::scan(cursor)?;
        cursor.expect(b",")?;
        let second = B::scan(cursor)?;
        cursor.expect(b"]").map(|()| (first, second))
    }

    fn from_json(value: &Value) -> Option<Self> {
        let [first, second] = value.as_array()?.as_slice() else { return None };
        Some((A::from_json(first)?, B::from_json(second)?))
    }

    fn each_stack(&self, visit: &mut impl FnMut(u32)) {
        self.0.each_stack(visit);
        self.1.each_stack(visit);
    }
}
