use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::portable::Portable;
use super::*;

fn by_twin(bytes: &[u8], pass: &mut impl Pass) -> Vec<u32> {
    let mut marks = Vec::new();
    let count = collect(Portable, bytes, pass, &mut marks);
    marks[..count].to_vec()
}

/// What [`Structure`] promises, worked out a byte at a time: the marks, and whether a string was torn.
fn structure_by_bytes(bytes: &[u8]) -> (Vec<u32>, bool) {
    let (mut marks, mut torn, mut inside, mut escaped) = (Vec::new(), false, false, false);
    for (at, &byte) in (0..).zip(bytes) {
        let is_escape = byte == b'\\' && !escaped;
        inside ^= byte == b'"' && !escaped;
        torn |= byte == b'\n' && std::mem::take(&mut inside);
        if is_escape || byte == b'\n' || !inside && b":{}[]".contains(&byte) {
            marks.push(at);
        }
        escaped = is_escape;
    }
    marks.push(bytes.len() as u32);
    (marks, torn)
}

fn dense_bytes() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => proptest::sample::select(b"\"\\\\\\\n:{}[],a".to_vec()), 1 => any::<u8>()];
    proptest::collection::vec(byte, 0..400)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn both_kernels_mark_json_as_a_loop_over_bytes_does(bytes in dense_bytes()) {
        let expected = structure_by_bytes(&bytes);
        let (mut chosen, mut twin) = (Structure::default(), Structure::default());
        prop_assert_eq!(&(Marks::default().find(&bytes, &mut chosen).to_vec(), chosen.torn), &expected);
        prop_assert_eq!(&(by_twin(&bytes, &mut twin), twin.torn), &expected);
    }

    #[test]
    fn both_kernels_pass_over_only_the_colons_of_plain_unwanted_keys(
        pieces in proptest::collection::vec("\"[a-dS]{0,3}s?\":|\"é\":|[:{}\n]| {0,70}|\"\\\\n {0,70}\":", 0..40),
    ) {
        let bytes = pieces.concat().into_bytes();
        let marks = by_twin(&bytes, &mut Structure::for_keys_ending(*b"s"));
        prop_assert_eq!(&Marks::default().find(&bytes, &mut Structure::for_keys_ending(*b"s")).to_vec(), &marks);
        let all = structure_by_bytes(&bytes).0;
        prop_assert!(marks.iter().all(|mark| all.contains(mark)));
        for (index, &mark) in all.iter().enumerate().filter(|(_, mark)| !marks.contains(mark)) {
            let is_unwanted = matches!(bytes[..=mark as usize], [.., last, b'"', b':'] if last | 0x20 != b's');
            prop_assert!(is_unwanted && all[..index].last().is_none_or(|&last| bytes[last as usize] != b'\\'));
        }
    }

    #[test]
    fn a_short_search_finds_what_a_loop_does(text in any::<[u8; 32]>(), places in [0..32usize, 0..32], absent: bool) {
        let needles = places.map(|place| text[place].wrapping_add(absent.into()));
        prop_assert_eq!(first_of(&text, needles), text.iter().position(|byte| needles.contains(byte)));
    }

    #[test]
    fn both_kernels_find_any_bytes(bytes in dense_bytes(), other in 1..=u8::MAX, copies in 1..30usize) {
        let (bytes, needles) = (bytes.repeat(copies), [b'\\', b'"', other]);
        let is_marked = |&at: &u32| bytes.get(at as usize).is_none_or(|byte| needles.contains(byte));
        let expected: Vec<u32> = (0..=bytes.len() as u32).filter(is_marked).collect();
        prop_assert_eq!(&Marks::default().find(&bytes, &mut AnyOf(needles)).to_vec(), &expected);
        prop_assert_eq!(&by_twin(&bytes, &mut AnyOf(needles)), &expected);
    }
}
