//! Turns bytes into Arrow columns, for only the fields asked for.
//!
//! A [`Survey`] of samples gives a stream's [`Profile`]: its columns, their types and its time column. A query
//! narrows that to a [`Selection`], which each thread's [`Scanner`] applies to chunks of whole records.
//!
//! A chunk goes through three steps. Vector kernels mark the bytes that give it structure; the format's reader
//! follows the marks and notes where each wanted value lies; and those cells are converted a column at a time.
//!
//! Internal to Headwater: this API may change in any release.

mod access;
mod accounting;
mod app;
mod assembly;
mod binding;
mod container;
mod convert;
mod csv;
mod description;
mod detect;
mod evidence;
mod format;
mod json;
mod kernel;
mod layout;
mod logfmt;
mod mistake;
mod number;
mod pattern;
mod profile;
mod repair;
mod scanner;
mod settings;
mod statement;
mod survey;
mod syslog;
mod table;
mod text;
mod time;
mod value;

pub use description::Description;
pub use layout::{Layout, Sample};
pub use mistake::Mistake;
pub use profile::{FileProfile, Profile, Selection};
pub use scanner::{Findings, Scanner};
pub use settings::Settings;
pub use survey::{MOST_COLUMNS, Survey};
pub use time::History;
