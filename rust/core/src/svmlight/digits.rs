//! Numbers as text.

use std::fmt::{self, Display, NumBuffer};
use std::io::Write;

/// Appends `index:`.
pub(super) fn push_index(index: u32, text: &mut Vec<u8>) {
    text.extend(index.format_into(&mut NumBuffer::new()).as_bytes());
    text.push(b':');
}

/// Appends a finite number in the fewest digits that read back exactly.
pub(super) fn push_exact(value: f64, text: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let digits = buffer.format_finite(value);
    text.extend(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

/// A finite number as C's `%g` prints it, with 2 to 17 significant digits.
pub(super) fn general(value: f64, precision: usize) -> impl Display {
    fmt::from_fn(move |out| {
        // The notation depends on the exponent after rounding, as 0.00009999999 shows.
        let mut buffer = [b' '; 32];
        write!(&mut buffer[..], "{:.*e}", precision - 1, value.abs()).map_err(|_| fmt::Error)?;
        let (mantissa, exponent) = str::from_utf8(buffer.trim_ascii_end())
            .ok()
            .and_then(|text| text.split_once('e'))
            .ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        let (first, rest) = mantissa.split_once('.').ok_or(fmt::Error)?;
        let (leading, whole, fraction, is_fixed) = match usize::try_from(exponent) {
            Ok(places) if places < precision => ("", &rest[..places], &rest[places..], true),
            Err(_) if exponent >= -4 => (&"0.000"[..(1 - exponent) as usize], "", rest, true),
            _ => ("", "", rest, false),
        };
        let fraction = fraction.trim_end_matches('0');
        let sign = if value.is_sign_negative() { "-" } else { "" };
        let point = if leading.is_empty() && !fraction.is_empty() { "." } else { "" };
        for part in [sign, leading, first, whole, point, fraction] {
            out.write_str(part)?;
        }
        if is_fixed { Ok(()) } else { write!(out, "e{exponent:+03}") }
    })
}
