use headwater_feed::{Framer, Framing, Piece};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LIMIT: usize = 24;

fn frame<'a>(framing: Framing, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Result<Vec<u8>, &'static str>> {
    let mut found = Vec::new();
    let mut note = |piece: Piece| {
        found.push(match piece {
            Piece::Message(message) => Ok(message.to_vec()),
            Piece::TooLong => Err("too long"),
            Piece::Cut => Err("cut"),
        })
    };
    let mut framer = Framer::new(framing, LIMIT);
    for piece in pieces {
        framer.push(piece, &mut note);
        assert!(framer.memory() <= LIMIT);
    }
    framer.finish(&mut note);
    found
}

fn divide<'a>(mut bytes: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let mut pieces: Vec<_> = sizes.iter().filter_map(|&size| bytes.split_off(..size)).collect();
    pieces.push(bytes);
    pieces
}

/// Mostly the bytes that framing turns on.
fn telling_byte() -> impl Strategy<Value = u8> {
    prop_oneof![1 => any::<u8>(), 6 => prop::sample::select(&b"0129  <<{\n"[..])]
}

#[test]
fn only_a_number_before_a_message_is_a_count() {
    let input = b"5 <1>a\n2026-03-02 up\n200 OK\n05 <1>a\n9999999999 <1>\n2 {}7";
    let expected = ["<1>a\n", "2026-03-02 up", "200 OK", "05 <1>a", "9999999999 <1>", "{}", "7"];
    assert_eq!(frame(Framing::Syslog, [&input[..]]), expected.map(|message| Ok(message.into())));
    assert_eq!(frame(Framing::Lines, [&b"2 {}7\n"[..]]), [Ok(b"2 {}7".into())]);
    assert_eq!(frame(Framing::Syslog, [&b"9 <1>a"[..]]), [Err("cut")]);
    assert_eq!(frame(Framing::Syslog, [&b"999999999 <1>a"[..]]), [Err("too long")]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(6587),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_in_any_pieces_give_the_same_messages(
        bytes in prop::collection::vec(telling_byte(), 0..200),
        sizes in prop::collection::vec(0..12usize, 0..60),
    ) {
        for framing in [Framing::Lines, Framing::Syslog] {
            prop_assert_eq!(frame(framing, divide(&bytes, &sizes)), frame(framing, [&bytes[..]]));
        }
    }

    #[test]
    fn what_is_framed_either_way_comes_back(
        bodies in prop::collection::vec((any::<bool>(), prop::collection::vec(any::<u8>(), 0..32)), 0..8),
        sizes in prop::collection::vec(0..12usize, 0..60),
    ) {
        let (mut wire, mut expected) = (Vec::new(), Vec::new());
        for (is_counted, mut message) in bodies {
            message.insert(0, b'<');
            if is_counted {
                wire.extend([format!("{} ", message.len()).as_bytes(), &message].concat());
            } else {
                message.retain(|&byte| byte != b'\n');
                wire.extend([&message[..], b"\n"].concat());
            }
            expected.push(if message.len() > LIMIT { Err("too long") } else { Ok(message) });
        }
        prop_assert_eq!(frame(Framing::Syslog, divide(&wire, &sizes)), expected);
    }
}
