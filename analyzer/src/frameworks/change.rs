//! The changes to a program whose effect on its memory can be forecast.

use std::fmt;
use std::str::FromStr;

/// In the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    Optimizer(Optimizer),
    /// The same optimizer, with no temporaries.
    FusedOptimizer,
    Dtype(Dtype),
    HalfBatch,
    NoGradients,
    Checkpointing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dtype {
    Bfloat16,
    Float16,
    Float32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Optimizer {
    Sgd,
    Momentum,
    Adam,
    FusedAdam,
    Adam8Bit,
    Adafactor,
    RmsProp,
}

/// Of several names for one, the first is shown.
const DTYPES: [(&str, Dtype); 6] = [
    ("bfloat16", Dtype::Bfloat16),
    ("bf16", Dtype::Bfloat16),
    ("float16", Dtype::Float16),
    ("fp16", Dtype::Float16),
    ("float32", Dtype::Float32),
    ("fp32", Dtype::Float32),
];
const OPTIMIZERS: [(&str, Optimizer); 10] = [
    ("sgd", Optimizer::Sgd),
    ("momentum", Optimizer::Momentum),
    ("adam", Optimizer::Adam),
    ("adamw", Optimizer::Adam),
    ("adam-fused", Optimizer::FusedAdam),
    ("adamw-fused", Optimizer::FusedAdam),
    ("adam8bit", Optimizer::Adam8Bit),
    ("adamw8bit", Optimizer::Adam8Bit),
    ("adafactor", Optimizer::Adafactor),
    ("rmsprop", Optimizer::RmsProp),
];

fn parse<T: Copy>(names: &[(&str, T)], text: &str) -> Result<T, String> {
    let found = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let known = || Vec::from_iter(names.iter().map(|&(name, _)| name)).join(", ");
    found.map(|&(_, value)| value).ok_or_else(|| format!("it must be one of {}", known()))
}

fn name<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, own)| *own == value).map_or("", |&(name, _)| name)
}

impl FromStr for Dtype {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(&DTYPES, text)
    }
}

impl FromStr for Optimizer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(&OPTIMIZERS, text)
    }
}

impl Dtype {
    /// As a shape has it.
    pub fn name(self) -> &'static str {
        name(&DTYPES, self)
    }

    pub fn bytes(self) -> u64 {
        if self == Self::Float32 { 4 } else { 2 }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match *self {
            Self::Optimizer(optimizer) => name(&OPTIMIZERS, optimizer),
            Self::FusedOptimizer => "a fused optimizer",
            Self::Dtype(dtype) => dtype.name(),
            Self::HalfBatch => "half the batch",
            Self::NoGradients => "no gradients",
            Self::Checkpointing => "checkpointing",
        })
    }
}
