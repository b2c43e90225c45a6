//! What a program is busy with.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    #[default]
    Setup,
    Training,
    Evaluation,
    Generation,
    /// The forward passes of a program that never trains.
    Inference,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Setup => "set-up",
            Self::Training => "training",
            Self::Evaluation => "evaluation",
            Self::Generation => "generation",
            Self::Inference => "inference",
        })
    }
}
