//! The streams and views that a script or an agent's file has declared.

use std::collections::BTreeMap;

use headwater_model::StreamDeclaration;

use crate::SqlError;

/// What a name was declared to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declared {
    Stream(StreamDeclaration),
    /// The text of the view's query.
    View(String),
}

/// Declarations by lower-case name. Streams and views share one set of names.
#[derive(Clone, Debug, Default)]
pub struct Catalog(BTreeMap<String, Declared>);

impl Catalog {
    pub fn declare(&mut self, name: &str, declared: Declared, replace: bool) -> Result<(), SqlError> {
        if !replace && self.0.contains_key(name) {
            return Err(
                SqlError::new(format!("{name} is declared twice")).help("use CREATE OR REPLACE, or another name")
            );
        }
        self.0.insert(name.to_owned(), declared);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Declared> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Declared)> {
        self.0.iter().map(|(name, declared)| (name.as_str(), declared))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
