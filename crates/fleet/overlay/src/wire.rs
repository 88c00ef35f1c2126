use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The first byte of everything that members send each other.
pub const PROTOCOL_VERSION: u8 = 1;

/// The longest message that is decoded. Partials are not messages, and have no such limit.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;

/// Why a peer's bytes were refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadMessage {
    #[error("the peer speaks version {0} of the fleet's protocol, and this agent speaks {PROTOCOL_VERSION}")]
    Version(u8),
    #[error("a message of {0} bytes is over the limit of {MAX_MESSAGE_BYTES}")]
    TooLong(usize),
    #[error("a message is malformed")]
    Malformed,
}

/// The protocol's version, then `value` in postcard's format.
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
        [PROTOCOL_VERSION, rest @ ..] => match postcard::take_from_bytes(rest) {
            Ok((value, [])) => Ok(value),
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
    fn a_stated_length_is_not_believed() {
        let mut bytes = encode(&(u64::MAX / 2)).to_vec();
        bytes.push(0);
        assert_eq!(decode::<Vec<u64>>(&bytes), Err(BadMessage::Malformed));
        assert_eq!(decode::<Bytes>(&bytes), Err(BadMessage::Malformed));
    }
}
