//! What memory is for.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    Parameters,
    Gradients,
    OptimizerState,
    Activations,
    KvCache,
    AutocastWeights,
    Inputs,
    Temporaries,
    Workspace,
    #[default]
    Other,
    /// No block has this or `PoolCache`: they are what lies between blocks.
    Rounding,
    PoolCache,
    /// No framework's allocator made it.
    #[serde(rename = "outside_pytorch")]
    Outside,
}

impl Category {
    pub(crate) const ALL: [Self; 13] = [
        Self::Parameters,
        Self::Gradients,
        Self::OptimizerState,
        Self::Activations,
        Self::KvCache,
        Self::AutocastWeights,
        Self::Inputs,
        Self::Temporaries,
        Self::Workspace,
        Self::Other,
        Self::Rounding,
        Self::PoolCache,
        Self::Outside,
    ];

    /// `framework` is the one that the device is used through, if any.
    pub(crate) fn words(self, framework: Option<&str>) -> String {
        match (self, framework) {
            (Self::Outside, Some(name)) => format!("outside {name}"),
            (Self::Outside, None) => "from the driver".into(),
            _ => self.word().into(),
        }
    }

    /// As an export has it, which is the same for every run.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Parameters => "parameters",
            Self::Gradients => "gradients",
            Self::OptimizerState => "optimizer state",
            Self::Activations => "activations",
            Self::KvCache => "KV cache",
            Self::AutocastWeights => "autocast weights",
            Self::Inputs => "inputs",
            Self::Temporaries => "temporaries",
            Self::Workspace => "workspace",
            Self::Other => "other",
            Self::Rounding => "rounding",
            Self::PoolCache => "pool cache",
            Self::Outside => "outside PyTorch",
        }
    }

    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::Parameters => "the model's weights and buffers",
            Self::Gradients => "made in backward, and kept after it",
            Self::OptimizerState => "made in an optimizer step, and kept after it",
            Self::Activations => "made in forward",
            Self::KvCache => "the keys and values of earlier tokens",
            Self::AutocastWeights => "autocast's copies of parameters",
            Self::Inputs => "copied to the device, or drawn at random, in the loop",
            Self::Temporaries => "made and freed within backward or an optimizer step",
            Self::Workspace => "kept for cuBLAS",
            Self::Other => "tensors whose purpose is not known",
            Self::Rounding => "what the pool added to the sizes asked for",
            Self::PoolCache => "reserved by the pool, and holding no tensor",
            Self::Outside => "taken straight from the driver",
        }
    }
}

/// What a stack says about why memory was allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Workspace,
    /// Building, loading or moving a model.
    Weights,
    /// Buckets in which gradients are gathered for an all-reduce.
    GradientBuckets,
    Forward,
    KvCache,
    /// A cast of a parameter or of an activation.
    Autocast,
    Backward,
    Optimizer,
    /// A copy to the device or random numbers, outside all of the above.
    Data,
    /// The program's own code, which an optimizer has called.
    Closure,
    Unknown,
}
