//! Numbers and bytes as text, without allocation.

use crate::escape::Dialect;

#[inline]
pub(crate) fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Writes the fewest digits that read back as `value`. JSON has no NaN or infinity, so there they are strings.
pub(crate) fn write_float(value: impl ryu::Float + Into<f64>, dialect: Dialect, out: &mut Vec<u8>) {
    let name = match value.into() {
        wide if wide.is_finite() => return out.extend_from_slice(ryu::Buffer::new().format_finite(value).as_bytes()),
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    };
    dialect.write_text(name, out);
}

/// Divides the integer written at `out[start..]` by ten to the power of `scale`.
pub(crate) fn place_point(start: usize, scale: i8, out: &mut Vec<u8>) {
    let first_digit = start + usize::from(out[start] == b'-');
    let places = usize::from(scale.unsigned_abs());
    if scale > 0 {
        let zeros = (places + 1).saturating_sub(out.len() - first_digit);
        out.resize(out.len() + zeros, b'0');
        out[first_digit..].rotate_right(zeros);
        out.insert(out.len() - places, b'.');
    } else if out[first_digit] != b'0' {
        out.resize(out.len() + places, b'0');
    }
}

pub(crate) fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}
