//! Mergeable aggregate states, sketches and the encoding of keys.
