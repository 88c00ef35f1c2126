//! Turns SQL text into the engine's plan, cut into a worker half and a master half.
//!
//! [`parse_script`] splits text into statements. [`plan`] takes one query through four passes: `syntax` lifts
//! windows out of its tokens, `bind` resolves its names and has DataFusion plan it, DataFusion types it and
//! prunes its columns, and `lower` cuts it in two. Planning is a pure function of the text, the [`Definitions`]
//! and the [`Settings`], so hosts exchange those and never a plan.
//!
//! Internal to Headwater: this API may change in any release. No other crate names DataFusion.

mod bind;
mod catalog;
mod definitions;
mod draft;
mod error;
mod functions;
mod hosts;
mod lower;
mod planner;
mod rows;
mod syntax;
mod table;
mod wording;

pub use catalog::{Catalog, Declared};
pub use definitions::{Definition, Definitions, Fact, RelationName};
pub use draft::{Draft, Narrowness, Widening};
pub use error::{PlanError, SqlError, nearest_name};
pub use functions::function_names;
pub use hosts::HostFilter;
pub use planner::{HostJoins, Planned, Settings, Unseen, plan};
pub use rows::StoredRows;
pub use syntax::{Command, LONGEST_SQL, Purpose, Query, Sql, Statement, parse_script};
pub use table::{Cell, Table};
