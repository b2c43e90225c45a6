//! An analysis's settings: declared once, with their defaults and documentation.

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::units::{Bytes, Duration, parse_duration};

/// One setting of an analysis.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Setting {
    pub name: &'static str,
    /// `size`, `time`, `count`, `number`, `switch`, `text` or `list`.
    #[serde(rename = "type")]
    pub value_type: &'static str,
    /// Sizes are in bytes.
    pub default: Value,
    pub about: String,
}

/// Implemented by `config!`.
pub(crate) trait Config: Default {
    fn describe() -> Vec<Setting>;

    /// `None` if there is no such key.
    fn set(&mut self, key: &str, value: &str) -> Option<Result<(), String>>;
}

/// Declares `Config` from rows of `/// What it means.` and `name: Type = default,`.
macro_rules! config {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty = $default:expr,)+) => {
        #[derive(Clone, Debug)]
        pub(crate) struct Config {
            $($(#[doc = $doc])+ pub $name: $type,)+
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($name: $default),+ }
            }
        }

        impl $crate::findings::config::Config for Config {
            fn describe() -> Vec<$crate::findings::Setting> {
                use $crate::findings::config::SettingValue;
                let defaults = Self::default();
                vec![$(defaults.$name.describe(stringify!($name), concat!($($doc),+))),+]
            }

            fn set(&mut self, key: &str, value: &str) -> Option<Result<(), String>> {
                use $crate::findings::config::SettingValue;
                match key {
                    $(stringify!($name) => {
                        Some(SettingValue::parse(value).map(|value| self.$name = value))
                    })+
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use config;

/// For an analysis with no settings.
impl Config for () {
    fn describe() -> Vec<Setting> {
        Vec::new()
    }

    fn set(&mut self, _key: &str, _value: &str) -> Option<Result<(), String>> {
        None
    }
}

pub(crate) trait SettingValue: Sized {
    const TYPE: &'static str;

    fn parse(text: &str) -> Result<Self, String>;

    fn to_json(&self) -> Value;

    fn describe(&self, name: &'static str, about: &str) -> Setting {
        Setting {
            name,
            value_type: Self::TYPE,
            default: self.to_json(),
            about: about.trim().into(),
        }
    }
}

/// Rows of `Type, "its name", |text| parse, |value| json;`.
macro_rules! setting_values {
    ($($type:ty, $word:literal, |$text:ident| $parse:expr, |$value:ident| $json:expr;)*) => {$(
        impl SettingValue for $type {
            const TYPE: &'static str = $word;

            fn parse($text: &str) -> Result<Self, String> {
                $parse
            }

            fn to_json(&self) -> Value {
                let $value = self;
                json!($json)
            }
        }
    )*};
}

setting_values! {
    Bytes, "size", |text| text.parse(), |value| value.0;
    Duration, "time", |text| parse_duration(text).map(Duration), |value| value.to_string();
    u64, "count", |text| parse_as(text, "a whole number, 0 or more"), |value| value;
    usize, "count", |text| parse_as(text, "a whole number, 0 or more"), |value| value;
    f64, "number", |text| parse_number(text), |value| value;
    bool, "switch", |text| parse_as(text, "true or false"), |value| value;
    String, "text", |text| Ok(text.into()), |value| value;
    Vec<String>, "list", |text| Ok(split_list(text).map(Into::into).collect()), |value| value;
}

impl<T: SettingValue> SettingValue for Option<T> {
    const TYPE: &'static str = T::TYPE;

    fn parse(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| T::parse(text)).transpose()
    }

    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }
}

pub(crate) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn parse_as<T: std::str::FromStr>(text: &str, expected: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not {expected}"))
}

fn parse_number(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|n: &f64| n.is_finite() && *n >= 0.0);
    number.ok_or_else(|| format!("`{text}` is not a number such as 0.25, 0 or more"))
}

/// The error for a name that is none of `known`, with the nearest if one is near.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    let likeness = |candidate: &&str| strsim::normalized_damerau_levenshtein(name, candidate);
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let begun = known.iter().copied().find(|known| name.len() > 2 && known.contains(name));
    let hint = match nearest.filter(|nearest| likeness(nearest) >= 0.6).or(begun) {
        Some(nearest) => format!("did you mean `{nearest}`? "),
        None => String::new(),
    };
    match known {
        [] => format!("unknown {what} `{name}`: there are none"),
        _ => format!("unknown {what} `{name}`; {hint}(known: {})", known.join(", ")),
    }
}
