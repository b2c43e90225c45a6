//! Turns a table of records into their structs, one writer and two readers that agree.

use std::fmt;

use serde_json::Value;

use super::field::Sink;
use super::values::Nanos;

/// A record that can be written as one JSON object.
pub trait Line {
    /// Writes the object, with no line break.
    fn write(&self, out: &mut impl Sink);

    /// When it happened. A definition has no time.
    fn time(&self) -> Option<Nanos>;

    /// Writes the record as if it had happened at `t`.
    fn write_at(&self, t: Nanos, out: &mut impl Sink);
}

/// Why a line is not a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Malformed {
    NotJson(String),
    /// JSON, but not an object with the record's type in `e`.
    NoType,
    /// Its type is this one, misspelt.
    Misspelt(&'static str),
    BadField {
        record: &'static str,
        field: &'static str,
    },
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotJson(cause) => write!(f, "not JSON ({cause})"),
            Self::NoType => write!(f, "not an object with a record type in \"e\""),
            Self::Misspelt(record) => write!(f, "the record type \"{record}\" is misspelt"),
            Self::BadField { record, field } => write!(f, "a bad \"{field}\" in \"{record}\""),
        }
    }
}

impl std::error::Error for Malformed {}

impl Malformed {
    /// Tells one of our own records, damaged, from one that a later version or another tool added.
    /// Passing over the first kind would lose an event in silence.
    pub(crate) fn of_unknown(line: &Value, schema: &[(&'static str, &[&str])]) -> Option<Self> {
        let Some(object) = line.as_object() else { return Some(Self::NoType) };
        if let Some(written) = line["e"].as_str() {
            let meant = schema.iter().find(|(tag, _)| letters(tag).eq(letters(written)));
            return meant.map(|(tag, _)| Self::Misspelt(tag));
        }
        let is_among = |key: &str, fields: &[&str]| letters(key).eq(['e']) || fields.contains(&key);
        let is_ours =
            schema.iter().any(|(_, fields)| object.keys().all(|key| is_among(key, fields)));
        is_ours.then_some(Self::NoType)
    }
}

/// A word's letters, whatever their case or width.
fn letters(word: &str) -> impl Iterator<Item = char> {
    const FULL_WIDTH: u32 = 'Ａ' as u32 - 'A' as u32;
    let narrow = |letter| match letter {
        'Ａ'..='ｚ' => char::from_u32(letter as u32 - FULL_WIDTH),
        _ => Some(letter),
    };
    word.chars()
        .filter_map(narrow)
        .filter(|letter| letter.is_alphanumeric())
        .map(|letter| letter.to_ascii_lowercase())
}

/// One row a record: `Name = "tag" [t] { field: Type, ... }`. `[t]` gives it a time, and `[]` makes
/// it a definition. `in Box` keeps a large, rare record from widening `Record`.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $(in $holder:ident)? = $tag:literal [$($t:ident)?] {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {
        $(records!(@one $(#[$doc])* $name $tag [$($t)?] {
            $($t: Nanos,)? $($(#[$field_doc])* $field: $type,)*
        });)*

        /// One line of a log.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Record {
            $($name(records!(@held $name $($holder)?)),)*
        }

        $(impl From<$name> for Record {
            #[inline(always)]
            fn from(record: $name) -> Self {
                Self::$name(record.into())
            }
        })*

        impl Line for Record {
            fn write(&self, out: &mut impl Sink) {
                match self {
                    $(Self::$name(record) => record.write(out),)*
                }
            }

            #[inline]
            fn time(&self) -> Option<Nanos> {
                Self::time(self)
            }

            fn write_at(&self, t: Nanos, out: &mut impl Sink) {
                match self {
                    $(Self::$name(record) => record.write_at(t, out),)*
                }
            }
        }

        impl Record {
            /// Each record's tag and field names.
            pub const SCHEMA: &[(&str, &[&str])] =
                &[$(($tag, &[$(stringify!($t),)? $(stringify!($field)),*])),*];

            /// When it happened. A definition has no time.
            #[inline]
            pub fn time(&self) -> Option<Nanos> {
                match self {
                    $(Self::$name(record) => record.time(),)*
                }
            }

            /// Visits each stack that a field of the record names, outside any list.
            pub fn each_stack(&self, mut visit: impl FnMut(StackId)) {
                let visit = &mut |number| visit(StackId(number));
                match self {
                    $(Self::$name(_record) => { $(_record.$field.each_stack(visit);)* })*
                }
            }

            /// The fast reader: a record as the shim writes it at the start of `bytes`, and its
            /// length. `None` says nothing about the line: ask `parse_json`.
            #[inline]
            pub fn scan(bytes: &[u8]) -> Option<(Self, usize)> {
                let mut found = None;
                let length = Self::scan_into(bytes, &mut found)?;
                Some((found?, length))
            }

            /// As `scan`, but it builds the record in an empty `place`, which saves copying it
            /// there.
            #[inline(always)]
            pub fn scan_into(bytes: &[u8], place: &mut Option<Self>) -> Option<usize> {
                let mut cursor = Cursor::new(bytes);
                cursor.expect(b"{\"e\":\"")?;
                $(if cursor.eat(concat!($tag, "\"").as_bytes()) {
                    return $name::scan_fields(cursor, place).map(|left| bytes.len() - left);
                })*
                None
            }

            /// The general reader, for any spelling of the JSON. It passes over fields that it does
            /// not know, and gives `None` for a type of record that it does not know.
            pub fn parse_json(line: &[u8]) -> Result<Option<Self>, Malformed> {
                let object: serde_json::Value = serde_json::from_slice(line)
                    .map_err(|error| Malformed::NotJson(error.to_string()))?;
                match object["e"].as_str() {
                    $(Some($tag) => Ok(Some($name::from_object(&object)?.into())),)*
                    _ => Malformed::of_unknown(&object, Self::SCHEMA).map_or(Ok(None), Err),
                }
            }

            /// Reads one line, by the fast reader where it can.
            pub fn parse(line: &[u8]) -> Result<Option<Self>, Malformed> {
                let is_padding = |byte: &u8| b" \t\r\n".contains(byte);
                match Self::scan(line) {
                    Some((record, end)) if line[end..].iter().all(is_padding) => Ok(Some(record)),
                    _ => Self::parse_json(line),
                }
            }
        }
    };

    (@held $name:ident) => { $name };
    (@held $name:ident $holder:ident) => { $holder<$name> };

    (@one $(#[$doc:meta])* $name:ident $tag:literal [$($t:ident)?] {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Line for $name {
            #[inline(always)]
            fn time(&self) -> Option<Nanos> {
                None$(.or(Some(self.$t)))?
            }

            #[cold]
            #[allow(clippy::needless_update, reason = "one record has only a time")]
            fn write_at(&self, _t: Nanos, out: &mut impl Sink) {
                Self { $($t: _t,)? ..self.clone() }.write(out);
            }

            #[inline]
            fn write(&self, out: &mut impl Sink) {
                out.put(concat!("{\"e\":\"", $tag, "\"").as_bytes());
                $(if self.$field != <$type>::default() {
                    out.put(records!(@key $field));
                    self.$field.write(out);
                })*
                out.put(b"}");
            }
        }

        impl $name {
            /// Returns how many bytes are left. A function of its own, with the cursor by value,
            /// keeps the cursor in registers.
            #[inline(never)]
            fn scan_fields(mut cursor: Cursor, place: &mut Option<Record>) -> Option<usize> {
                $(let $field = match cursor.eat(records!(@key $field)) {
                    true => Field::scan(&mut cursor)?,
                    false => Default::default(),
                };)*
                cursor.expect(b"}")?;
                // Knowing that there is nothing to drop, the compiler stores each field directly.
                if place.is_none() {
                    *place = Some(Self { $($field),* }.into());
                }
                Some(cursor.remaining())
            }

            fn from_object(object: &serde_json::Value) -> Result<Self, Malformed> {
                Ok(Self {$($field: match &object[stringify!($field)] {
                    serde_json::Value::Null => Default::default(),
                    value => Field::from_json(value)
                        .ok_or(Malformed::BadField { record: $tag, field: stringify!($field) })?,
                }),*})
            }
        }
    };

    (@key $field:ident) => { concat!(",\"", stringify!($field), "\":").as_bytes() };
}

pub(crate) use records;
