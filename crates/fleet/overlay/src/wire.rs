//! The bytes of every message, and the rule by which neighbouring releases understand each other.
//!
//! Within a version, the only change allowed is a new variant at the end of an enum, in a message that a member can do
//! without: an earlier release drops it. Any other change takes a new version and two releases. The first reads the new
//! version and still writes the old, and the second writes it and still reads the old.

use std::ops::RangeInclusive;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of everything that members send each other.
const PROTOCOL_VERSION: u8 = 1;
/// The versions that are read. They include those that the releases before and after this one write.
const READABLE: RangeInclusive<u8> = 1..=1;

/// The longest message that is decoded. A transport may carry less. Partials are not messages, and have no such limit.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;

/// Why a peer's bytes were refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMessage {
    #[error(
        "the peer speaks version {0} of the protocol, and this release {PROTOCOL_VERSION}; upgrade one release at a time"
    )]
    Version(u8),
    #[error("a message is of a kind that this release does not know; finish the upgrade before using what is new")]
    Unknown,
    #[error("a message of {0} bytes is over the limit of {MAX_MESSAGE_BYTES}")]
    TooLong(usize),
    #[error("a message is malformed")]
    Malformed,
}

/// The protocol's version, then `value` in postcard's format. It changes with the version, so it is not for storing.
///
/// # Panics
///
/// If `T` is a type that postcard cannot represent.
pub fn encode<T: Serialize>(value: &T) -> Bytes {
    postcard::to_stdvec(&(PROTOCOL_VERSION, value)).expect("postcard represents every type of the protocol").into()
}

/// Undoes [`encode`], refusing anything else.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BadMessage> {
    match bytes {
        _ if bytes.len() > MAX_MESSAGE_BYTES => Err(BadMessage::TooLong(bytes.len())),
        [version, rest @ ..] if READABLE.contains(version) => match postcard::take_from_bytes(rest) {
            Ok((value, [])) => Ok(value),
            // It is how serde refuses a variant.
            Err(postcard::Error::SerdeDeCustom) => Err(BadMessage::Unknown),
            _ => Err(BadMessage::Malformed),
        },
        [version, ..] => Err(BadMessage::Version(*version)),
        [] => Err(BadMessage::Malformed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_say_why() {
        assert_eq!(decode::<u8>(&encode(&7u8)), Ok(7));
        assert_eq!(decode::<u8>(&[]), Err(BadMessage::Malformed));
        assert_eq!(decode::<u8>(&[PROTOCOL_VERSION, 7, 7]), Err(BadMessage::Malformed));
        assert_eq!(decode::<u8>(&[200, 7]), Err(BadMessage::Version(200)));
        let long = vec![PROTOCOL_VERSION; MAX_MESSAGE_BYTES + 1];
        assert_eq!(decode::<u8>(&long), Err(BadMessage::TooLong(long.len())));
    }

    #[test]
    fn a_variant_from_a_later_release_is_told_from_damage() {
        assert_eq!(decode::<Result<u8, u8>>(&encode(&(1u8, 7u8))), Ok(Err(7)));
        assert_eq!(decode::<Result<u8, u8>>(&encode(&(2u8, 7u8))), Err(BadMessage::Unknown));
    }

    #[test]
    fn a_stated_length_is_not_believed() {
        let mut bytes = encode(&(u64::MAX / 2)).to_vec();
        bytes.push(0);
        assert_eq!(decode::<Vec<u64>>(&bytes), Err(BadMessage::Malformed));
        assert_eq!(decode::<Bytes>(&bytes), Err(BadMessage::Malformed));
    }
}
