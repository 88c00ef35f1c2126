//! The functions that SQL can call: DataFusion's, and what Headwater adds to them or changes in them.

mod accumulator;
mod amplifiers;
mod checked;
mod instant;
mod json;
mod library;
mod planners;
mod regexp_extract;
mod single;
mod tag;

pub(crate) use accumulator::Accumulated;
pub(crate) use checked::make_checked;
pub(crate) use instant::{INSTANT, instant};
pub(crate) use json::{ELEMENTS, MEMBER, may_hold_json};
pub use library::function_names;
pub(crate) use library::{LABEL, Library};
pub(crate) use single::SINGLE;
pub(crate) use tag::TAG;
