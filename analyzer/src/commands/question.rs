//! The options that `what-if` and `fit` share.

use anyhow::Result;

use crate::base::units::Bytes;
use crate::frameworks::forecast::Question;
use crate::frameworks::{Change, Dtype, Optimizer, pytorch};

#[derive(clap::Args)]
pub(super) struct Asking {
    /// A whole value of PYTORCH_CUDA_ALLOC_CONF, in place of the recorded one
    #[arg(long, value_name = "CONF", value_parser = checked)]
    alloc_conf: Option<String>,
    /// The size of another card, such as 24G [default: the recorded one]
    #[arg(long, value_name = "SIZE")]
    capacity: Option<Bytes>,
    /// Forecast activation checkpointing of each of the model's repeated blocks
    #[arg(long)]
    checkpointing: bool,
    /// Forecast the model in bf16, fp16 or fp32
    #[arg(long)]
    dtype: Option<Dtype>,
    /// Forecast another optimizer: sgd, momentum, adam, adam-fused, adam8bit, adafactor or rmsprop
    #[arg(long, value_name = "NAME")]
    optimizer: Option<Optimizer>,
}

fn checked(conf: &str) -> Result<String> {
    pytorch::check_alloc_conf(conf).map(|()| conf.into())
}

impl From<Asking> for Question {
    fn from(Asking { alloc_conf, capacity, checkpointing, dtype, optimizer }: Asking) -> Self {
        let changes = [
            checkpointing.then_some(Change::Checkpointing),
            dtype.map(Change::Dtype),
            optimizer.map(Change::Optimizer),
        ];
        let (capacity, changes) =
            (capacity.map(|it| it.0), changes.into_iter().flatten().collect());
        Self { alloc_conf, capacity, changes, is_quick: false }
    }
}
