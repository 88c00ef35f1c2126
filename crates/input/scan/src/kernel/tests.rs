use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::portable::Portable;
use super::*;

/// The marks of each kernel that this processor has, with the pass as it ends.
fn by_each_kernel<P: Pass>(bytes: &[u8], pass: P) -> Vec<(Vec<u32>, P)> {
    let by = |kernel: &dyn Fn(&mut P, &mut Vec<u32>) -> usize| {
        let (mut pass, mut marks) = (pass, Vec::new());
        let count = kernel(&mut pass, &mut marks);
        (marks[..count].to_vec(), pass)
    };
    let mut chosen = pass;
    let mut all = vec![by(&|pass, marks| collect(Portable, bytes, pass, marks))];
    // A wider one may be chosen in its place.
    #[cfg(target_arch = "x86_64")]
    all.extend(avx2::Avx2::detect().map(|lanes| by(&|pass, marks| lanes.collect(bytes, pass, marks))));
    all.push((Marks::default().find(bytes, &mut chosen).to_vec(), chosen));
    all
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

#[test]
fn all_kernels_write_any_number_of_marks_for_a_block() {
    let is_marked = |at: &u32| 63 - at % 64 < at / 64;
    let bytes: Vec<u8> = (0..65 * 64).map(|at| if is_marked(&at) { b',' } else { b'a' }).collect();
    let expected: Vec<u32> = (0..=65 * 64).filter(is_marked).collect();
    by_each_kernel(&bytes, AnyOf([b','])).iter().for_each(|(marks, _)| assert_eq!(*marks, expected));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn all_kernels_mark_json_as_a_loop_over_bytes_does(bytes in dense_bytes()) {
        let expected = structure_by_bytes(&bytes);
        for (marks, pass) in by_each_kernel(&bytes, Structure::default()) {
            prop_assert_eq!(&(marks, pass.torn), &expected);
        }
    }

    #[test]
    fn all_kernels_pass_over_only_the_colons_of_plain_unwanted_keys(
        pieces in proptest::collection::vec("\"[a-dS]{0,3}s?\":|\"é\":|[:{}\n]| {0,70}|\"\\\\n {0,70}\":", 0..40),
    ) {
        let bytes = pieces.concat().into_bytes();
        let found = by_each_kernel(&bytes, Structure::for_keys_ending(*b"s"));
        let marks = &found[0].0;
        prop_assert!(found.iter().all(|(others, _)| others == marks));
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
    fn all_kernels_find_any_bytes(bytes in dense_bytes(), other in 1..=u8::MAX, copies in 1..30usize) {
        let (bytes, needles) = (bytes.repeat(copies), [b'\\', b'"', other]);
        let is_marked = |&at: &u32| bytes.get(at as usize).is_none_or(|byte| needles.contains(byte));
        let expected: Vec<u32> = (0..=bytes.len() as u32).filter(is_marked).collect();
        for (marks, _) in by_each_kernel(&bytes, AnyOf(needles)) {
            prop_assert_eq!(&marks, &expected);
        }
    }
}
