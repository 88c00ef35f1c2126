//! The bytes of a run: what they are, and what becomes of bytes that are wrong.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::fixtures::{Model, Records, SMALL, adding, counts, key, read, records, scramble, seeded, tiny_config};
use super::invariants::check_run;
use crate::{Codec, Config, Cursor, Error, Run, RunBuilder, Store};

fn blocks(records: &Records, config: Config) -> Vec<Vec<u8>> {
    let bytes = |block: &crate::Block| {
        let mut bytes = Vec::new();
        block.read(&mut bytes).unwrap();
        bytes
    };
    Model::of(records).run(config, &Store::unbounded()).blocks().map(bytes).collect()
}

fn build(blocks: &[Vec<u8>]) -> Result<Run, Error> {
    let mut builder = RunBuilder::with_limit(Store::unbounded(), 1 << 20);
    blocks.iter().try_for_each(|block| builder.push_block(block))?;
    Ok(builder.finish())
}

/// Gives a body the right checksum, as a faulty or hostile peer would.
fn sealed(body: &[u8]) -> Vec<u8> {
    [body, &xxhash_rust::xxh3::xxh3_64(body).to_le_bytes()[..4]].concat()
}

fn hex(text: &str) -> Vec<u8> {
    let digits: String = text.split_whitespace().collect();
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn the_bytes_of_a_small_run_never_change() {
    let records = vec![(b"".to_vec(), vec![7]), (b"ant".to_vec(), vec![]), (b"anvil".to_vec(), vec![8, 9])];
    let golden = hex("12  06 000002  0c 0001 0300 0502  0c 616e74 76696c  06 07 0809  6d25fd2d");
    assert_eq!(blocks(&records, Config::default()), std::slice::from_ref(&golden));
    assert_eq!(read(build(&[golden]).unwrap().cursor()), records);
}

/// A codec's output may change with its version, so these are only read.
#[test]
fn compressed_blocks_of_version_one_stay_readable() {
    let records: Records = (0..3).map(|n| (vec![b'a' + n; 150], vec![n; 200])).collect();
    let snappy = "1106000000189601c8019601c8019601c801850723c2030061fe0100fe01005201000062fe0100fe
                  01005201000063fe0100fe0100520100b10929d8040000fe0100fe0100fe01000d010001fe0100fe
                  0100fe01000d010002fe0100fe0100fe01000d016634eb32";
    let zstd = "1206000000189601c8019601c8019601c80185071728b52ffd000075000020616162630314002b12
                91dc0816b1091728b52ffd000075000020000001020314002b4421de211681be61c8";
    for golden in [snappy, zstd] {
        assert_eq!(read(build(&[hex(golden)]).unwrap().cursor()), records);
    }
}

#[test]
fn a_tiny_run_is_tiny_and_noise_is_left_raw() {
    assert!(blocks(&vec![], Config::default()).is_empty());
    assert_eq!(blocks(&vec![(b"key".to_vec(), vec![1])], Config::default())[0].len(), 4 + 12);
    let noise: Vec<u8> = (0..4000).map(|n| scramble(n) as u8).collect();
    for codec in [Codec::Snappy, Codec::Zstd(1)] {
        let block = &blocks(&vec![(vec![], noise.clone())], Config { codec, ..Config::default() })[0];
        assert_eq!(block.len(), 4000 + 14);
    }
}

#[test]
fn any_flipped_bit_or_lost_end_is_noticed() {
    let block = blocks(&counts(0..30, 30), Config::default()).remove(0);
    for bit in 0..8 * block.len() {
        let mut flipped = block.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(build(&[flipped]).is_err());
        assert!(build(&[block[..bit / 8].to_vec()]).is_err());
    }
}

#[test]
fn each_kind_of_wrong_block_is_named() {
    let mismatch = Error::Damaged("its lengths do not match its columns");
    let too_large = Error::TooLarge { what: "an unpacked block", size: 1 << 26, limit: 1 << 20 };
    let cases = [
        ("20  02 00  04 0100  02 61  00", Error::Version(2)),
        ("10  00 00 00 00", mismatch.clone()),
        ("10  02 01  04 0100  00  00", mismatch.clone()),
        ("10  02 00  04 0200  02 61  00", mismatch.clone()),
        ("10  02 00  04 0100  02 61  02 00", mismatch),
        ("10  04 0000  08 01000100  04 6261  00", Error::Disorder),
        ("10  04 0001  08 01000100  02 61  00", Error::Disorder),
        ("10  04 0000  08 01000200  06 616162  00", Error::Disorder),
        ("10  02 00  04 0100  02 61  00  00", Error::Damaged("its checksum is wrong")),
        ("10  ffffffff01", Error::Damaged("a length is cut short or too long")),
        ("1f  03 01 00  00 00 00", Error::Damaged("its codec is unknown")),
        ("12  03 01 00  00 00 00", Error::Damaged("a column does not decompress")),
        ("12  81808040 01 00  00 00 00", too_large),
    ];
    for (body, error) in cases {
        assert_eq!(build(&[sealed(&hex(body))]).err(), Some(error), "{body}");
    }
}

#[test]
fn a_block_out_of_order_is_refused_and_the_builder_goes_on() {
    let records = counts(0..400, 400);
    let mut builder = RunBuilder::new(Store::unbounded());
    let blocks = blocks(&records, SMALL);
    assert!(blocks.len() > 2);
    for block in &blocks {
        builder.push_block(block).unwrap();
        assert_eq!(builder.push_block(block), Err(Error::Disorder));
        assert_eq!(builder.push_block(&blocks[0]), Err(Error::Disorder));
    }
    assert_eq!(check_run(&builder.finish()), Model::of(&records).all());
}

#[test]
fn the_sections_of_a_block_are_checked_like_blocks() {
    let records = counts(0..100, 1 << 40);
    let sections = blocks(&records, Config { block_size: 16, node_buffer: 0, ..SMALL });
    let run = build(&[sections[..32].concat(), sections[32..40].concat()]).unwrap();
    assert_eq!(check_run(&run), Model::of(&records).all()[..40]);
    assert_eq!(build(&[sections[..33].concat()]).err(), Some(Error::Damaged("it has too many sections")));
    assert_eq!(build(&[[&sections[1][..], &sections[0]].concat()]).err(), Some(Error::Disorder));
    assert_eq!(
        build(&[[&sections[0][..], &[0x10]].concat()]).err(),
        Some(Error::Damaged("a length is cut short or too long"))
    );
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn a_run_survives_the_wire(config in tiny_config(), records in records(100), from in key()) {
        let run = build(&blocks(&records, Config { node_buffer: 1 << 20, ..config })).unwrap();
        let model = Model::of(&records);
        assert_eq!(check_run(&run), model.all());
        assert_eq!(read(run.cursor_from(&from)), model.from(&from));
    }

    #[test]
    fn a_forged_block_is_refused_or_is_a_sound_run(
        config in tiny_config(),
        records in records(40),
        edits in vec((any::<Index>(), prop_oneof![Just(1), Just(0x80), Just(0xff), any::<u8>()]), 30),
    ) {
        for block in blocks(&records, Config { block_size: 4096, ..config }) {
            for (place, change) in &edits {
                let mut body = block[..block.len() - 4].to_vec();
                let byte = place.get_mut(&mut body);
                *byte = byte.wrapping_add(*change);
                if let Ok(run) = build(&[sealed(&body)]) {
                    let twice = [check_run(&run), check_run(&run)].concat();
                    assert_eq!(read(Cursor::merge([run.clone(), run], adding())), Model::of(&twice).all());
                }
            }
        }
    }
}
