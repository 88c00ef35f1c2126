//! Whether text from a log can stand as it is inside a line of JSON.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// Readers limit nesting, some to 100 levels, and a frame adds a few levels of its own.
const MAX_DEPTH: u8 = 64;

/// Whether `text` is one object or array, on one line, that a strict reader accepts.
pub(crate) fn is_embeddable(text: &str) -> bool {
    let mut reader = serde_json::Deserializer::from_str(text);
    text.starts_with(['{', '['])
        && !text.contains('\n')
        && !text.contains('\r')
        && Check { depth: 0 }.deserialize(&mut reader).is_ok()
        && reader.end().is_ok()
}

/// Reads a value and keeps nothing. `IgnoredAny` would pass lone surrogates and any depth, and either can cost a
/// reader the whole line.
#[derive(Clone, Copy)]
struct Check {
    depth: u8,
}

impl Check {
    fn descend<E: Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH { Ok(Self { depth: self.depth + 1 }) } else { Err(E::custom("nested too deeply")) }
    }
}

impl<'de> DeserializeSeed<'de> for Check {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Check {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.descend()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inner = self.descend()?;
        while entries.next_entry_seed(inner, inner)?.is_some() {}
        Ok(())
    }
}
