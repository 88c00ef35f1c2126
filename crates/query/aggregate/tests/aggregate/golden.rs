//! The bytes of the stored formats. A change to any of them needs a new `FORMAT_VERSION`.

use arrow::array::*;
use arrow::datatypes::{DataType, Int64Type, IntervalDayTime, i256};
use headwater_aggregate::{FORMAT_VERSION, Function, KeyCodec, KeyField, Moment, build, write_varint};
use xxhash_rust::xxh3::xxh3_64;

use crate::{array, ascending, keys_of, state_of};

const _: () = assert!(FORMAT_VERSION == 1);

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn keys(column: impl Array + 'static) -> String {
    let columns = [array(column)];
    keys_of(&ascending(&columns), &columns).iter().map(hex).collect::<Vec<_>>().join(" ")
}

fn state(function: Function, columns: &[&ArrayRef], result: DataType) -> Vec<u8> {
    let types: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
    state_of(&*build(&function, &types, &result).unwrap(), &columns.iter().copied().cloned().collect::<Vec<_>>())
}

#[test]
fn keys_keep_their_bytes() {
    assert_eq!(keys(NullArray::new(1)), "ff");
    assert_eq!(keys(BooleanArray::from(vec![Some(false), Some(true), None])), "21 22 ff");
    assert_eq!(keys(Int16Array::from(vec![-257, -17, -16, 0, 205, 206, 404])), "0ffeff 10ef 11 21 ee efce f00194");
    assert_eq!(keys(Int64Array::from(vec![i64::MIN, i64::MAX])), "098000000000000000 f67fffffffffffffff");
    assert_eq!(keys(UInt64Array::from(vec![1, u64::MAX])), "22 f6ffffffffffffffff");
    assert_eq!(keys(Decimal128Array::from(vec![1 << 64])), "f7010000000000000000");
    assert_eq!(keys(Decimal256Array::from(vec![i256::ONE])), format!("0180{}01", "00".repeat(30)));
    assert_eq!(keys(IntervalDayTimeArray::from(vec![IntervalDayTime::new(1, -1)])), "01800000017fffffff");
    assert_eq!(keys(Float32Array::from(vec![-1.0, 0.0])), "014010000000000000 018000000000000000");
    assert_eq!(keys(Float64Array::from(vec![1.0, f64::NAN])), "01bff0000000000000 01fff8000000000000");
    assert_eq!(keys(StringViewArray::from(vec!["", "a\0é"])), "01 6302c5ab01");
    assert_eq!(keys(BinaryArray::from(vec![&[7_u8, 0][..]])), "010700ff0001");
    assert_eq!(keys(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None])])), "022202ff01");
    assert_eq!(keys(StructArray::try_from(vec![("a", array(Int8Array::from(vec![2])))]).unwrap()), "0123");

    let descending = KeyCodec::new(vec![KeyField { data_type: DataType::Utf8, descending: true, nulls_first: true }]);
    let keys = keys_of(&descending.unwrap(), &[array(StringArray::from(vec![Some("a"), None]))]);
    assert_eq!(keys.iter().map(hex).collect::<Vec<_>>(), ["9cfe", "00"]);
}

#[test]
fn states_keep_their_bytes() {
    use DataType::{Float64, Int64, Utf8};
    let integers = &array(Int64Array::from(vec![3, 401]));
    let floats = &array(Float64Array::from(vec![1.0, 3.0]));
    let decimals = &array(Decimal128Array::from(vec![i128::MAX, i128::MAX]));
    let texts = &array(StringArray::from(vec!["b", "a"]));
    let median = Function::ApproxPercentile { fraction: 0.5, descending: false };
    let golden = [
        (state(Function::Count, &[&array(Int64Array::from_value(0, 300))], Int64), "ac02"),
        (state(Function::Sum, &[integers], Int64), "02f00194"),
        (state(Function::Sum, &[decimals], decimals.data_type().clone()), "021f22"),
        (state(Function::Avg, &[floats], Float64), "0202401000"),
        (state(Function::Min, &[integers], Int64), "24"),
        (state(Function::Min, &[&integers.slice(0, 0)], Int64), "00"),
        (state(Function::Max, &[floats], Float64), "f64008000000000000"),
        (state(Function::Max, &[texts], Utf8), "029bfe"),
        (state(Function::BitXor, &[integers], Int64), "02f00192"),
        (state(Function::First(vec![KeyField::ascending(Int64)]), &[integers, texts], Utf8), "03246401"),
        (state(Function::Moment(Moment::VarPop), &[floats], Float64), "0201400140"),
        (state(Function::Moment(Moment::Corr), &[floats, floats], Float64), "0201400140014001400140"),
        (state(median, &[floats], Float64), "02f63ff0000000000000f6400800000000000000016001"),
    ];
    for (found, expected) in golden {
        assert_eq!(hex(&found), expected);
    }
}

/// The sketch is too long to spell out, so it is made here from its specification.
#[test]
fn distinct_sketches_keep_their_bytes() {
    assert_eq!(xxh3_64(b""), 0x2D06_8005_38D3_94C2);
    for count in [100, 50_000] {
        let columns = [array(Int64Array::from_iter_values(0..count))];
        let keys = keys_of(&ascending(&columns), &columns);
        let split = |bits| {
            keys.iter().map(xxh3_64).map(move |hash| (hash >> (64 - bits), (hash << bits as u32).leading_zeros() + 1))
        };
        let mut expected = Vec::new();
        if count <= 2048 {
            let mut coupons: Vec<_> =
                split(26).map(|(prefix, rank)| prefix << 6 | u64::from(rank)).chain([0]).collect();
            coupons.sort_unstable();
            write_varint(count as u64, &mut expected);
            coupons.windows(2).for_each(|pair| write_varint(pair[1] - pair[0], &mut expected));
        } else {
            let mut registers = vec![0; 1 << 14];
            split(14).for_each(|(index, rank)| registers[index as usize] = rank.max(registers[index as usize]));
            write_varint(2049, &mut expected);
            for r in registers.chunks(4) {
                expected.extend(&(r[0] | r[1] << 6 | r[2] << 12 | r[3] << 18).to_le_bytes()[..3]);
            }
        }
        assert!(state(Function::ApproxDistinct, &[&columns[0]], DataType::Int64) == expected);
    }
}
