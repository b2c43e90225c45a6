//! Tests of whole reports.

mod folded;
mod pools;

use super::Report;
use crate::replay::testing::Program;

fn report_of(program: Program) -> Report {
    Report::build(&program.session(), &Default::default()).unwrap()
}
