//! Views of memory.

use std::process::ExitCode;

use anyhow::Result;

use crate::commands::input::Input;
use crate::commands::output::Output;
use crate::report::views::memory::{
    HoldersView, LayersView, PeakView, ScopesView, StepsView, TensorsView,
};

#[derive(clap::Subcommand)]
pub(in crate::commands) enum View {
    /// What was alive at the peak, by category and by line
    Peak(AtPeak),
    /// The tensors at the peak, with their shapes, dtypes, operators and layers
    Tensors(AtPeak),
    /// The peak by module of the model, as a tree
    Layers(AtPeak),
    /// The Python objects that hold the tensors, in a run recorded with --holders
    Holders(AtPeak),
    /// Memory and time in each step, and two steps compared by site
    Steps {
        /// The steps to compare [default: the second and the last]
        #[arg(long, value_name = "A,B", value_parser = two_steps)]
        compare: Option<[u64; 2]>,
        #[command(flatten)]
        common: Common,
    },
    /// The tree of record_function and NVTX scopes, with their time and memory
    Scopes(Common),
}

#[derive(clap::Args)]
pub(in crate::commands) struct Common {
    #[command(flatten)]
    input: Input,
    /// Show up to N rows of each list in the text
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub(in crate::commands) struct AtPeak {
    /// The peak within this step
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    #[command(flatten)]
    common: Common,
}

fn two_steps(text: &str) -> Result<[u64; 2], String> {
    let numbers = text.split_once(',').and_then(|(a, b)| Some([a.parse().ok()?, b.parse().ok()?]));
    numbers.ok_or_else(|| "give two step numbers, such as 2,20".into())
}

pub(super) fn run(view: View) -> Result<ExitCode> {
    match view {
        View::Peak(AtPeak { step, common: Common { input, top, output } }) => {
            output.show(&input, |session, _| PeakView::build(session, step, top))
        }
        View::Tensors(AtPeak { step, common: Common { input, top, output } }) => {
            output.show(&input, |session, _| TensorsView::build(session, step, top))
        }
        View::Layers(AtPeak { step, common: Common { input, top, output } }) => {
            output.show(&input, |session, _| LayersView::build(session, step, top))
        }
        View::Holders(AtPeak { step, common: Common { input, top, output } }) => {
            output.show(&input, |session, _| HoldersView::build(session, step, top))
        }
        View::Steps { compare, common: Common { input, top, output } } => {
            output.show(&input, |session, _| StepsView::build(session, compare, top))
        }
        View::Scopes(Common { input, top, output }) => {
            output.show(&input, |session, _| ScopesView::build(session, top))
        }
    }
}
