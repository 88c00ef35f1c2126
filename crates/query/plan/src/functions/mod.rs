//! The functions that SQL can call: DataFusion's, and what Headwater adds to them or changes in them.

mod accumulator;
mod amplifiers;
mod checked;
mod library;
mod regexp_extract;
mod syntax;

pub(crate) use accumulator::Accumulated;
pub(crate) use checked::make_checked;
pub(crate) use library::Library;
