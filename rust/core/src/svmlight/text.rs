//! What data files, range files and LIBSVM's models share: lines, comments, numbers and indices.

use memchr::{memchr, memchr2};

use crate::error::Error;

/// LIBSVM keeps an index in a C `int`.
pub(super) const MAX_INDEX: u32 = i32::MAX as u32;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const QUOTED_CHARACTERS: usize = 40;

/// A value, or what is wrong with the text that should have held it.
pub(crate) type Parsed<T> = Result<T, String>;

pub(super) fn error_at(line: u64, cause: &str) -> Error {
    Error::InvalidData(format!("line {line}: {cause}"))
}

/// The length of the first line, with its LF, CRLF or CR.
pub(super) fn line_length(text: &[u8]) -> usize {
    match memchr2(b'\n', b'\r', text) {
        Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
        Some(end) => end + 1,
        None => text.len(),
    }
}

/// Each line with its ending.
pub(crate) fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..line_length(text)).filter(|line| !line.is_empty()))
}

/// A line without its comment, which may be in any encoding, or the space around it.
pub(crate) fn content(line: &[u8]) -> Parsed<&str> {
    // On any line, since files are joined with `cat`.
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let line = &line[..memchr(b'#', line).unwrap_or(line.len())];
    match std::str::from_utf8(line) {
        Ok(line) if memchr(0, line.as_bytes()).is_none() => Ok(line.trim()),
        _ => Err(
            "this is not UTF-8 text. If it is in another encoding, such as UTF-16, save it again \
             as UTF-8. If it is compressed, decompress it, or end its name with .gz, .bz2, .xz or \
             .zst"
                .into(),
        ),
    }
}

/// The start of a token, safe to print.
pub(crate) fn quoted(token: &str) -> String {
    let start: String = token.chars().take(QUOTED_CHARACTERS).collect();
    format!("{start:?}{}", if start.len() < token.len() { "..." } else { "" })
}

/// `cause`, unless the line has a character that an editor would not show.
#[cold]
pub(crate) fn or_invisible(line: &str, cause: String) -> String {
    let is_invisible = |c: char| !c.is_whitespace() && c.escape_debug().nth(1) == Some('u');
    match line.chars().zip(1..).find(|&(character, _)| is_invisible(character)) {
        Some((character, place)) => format!(
            "character {place} is U+{:04X}, which is invisible; remove it, or put a space there",
            u32::from(character)
        ),
        None => cause,
    }
}

/// A finite number, which an error calls `name`.
#[inline]
pub(super) fn number(token: &str, name: &str) -> Parsed<f64> {
    token
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .ok_or_else(|| not_a_number(token, name))
}

#[cold]
fn not_a_number(token: &str, name: &str) -> String {
    let flaw = match token.parse::<f64>() {
        Ok(value) if value.is_nan() => "is NaN; impute or drop it",
        Ok(_) => "is infinite or too large for float64; correct or drop it",
        _ if token.is_empty() => "is empty; impute or drop it, unless the file was cut short",
        _ if token.contains(',') => {
            "has a comma; write decimals with a point, and separate entries with spaces"
        }
        _ if !token.is_ascii() => "has a character outside ASCII; write it as in -1.5e3",
        _ => "is not a number",
    };
    format!("the {name} {} {flaw}", quoted(token))
}

/// A feature's index.
#[inline]
pub(super) fn index(token: &str) -> Parsed<u32> {
    token.parse().ok().filter(|&index| index <= MAX_INDEX).ok_or_else(|| {
        format!("the index {} is not a whole number from 0 to {MAX_INDEX}", quoted(token))
    })
}
