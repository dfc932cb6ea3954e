//! One line of a data file: `label index:value ...`.

use super::Rows;
use super::text::{Parsed, content, index, number, or_invisible, quoted};

/// The index of the first column. It is never guessed: a test file that happens to lack index 0
/// would otherwise be shifted against its training file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Indexing {
    /// Index 0 is the first column, as scikit-learn writes by default.
    FromZero,
    /// Index 1 is the first column, as LIBSVM documents, and index 0 is an error.
    #[default]
    FromOne,
}

impl Indexing {
    pub(super) fn first(self) -> u32 {
        u32::from(self == Self::FromOne)
    }
}

/// Adds the line's sample to `rows`, if it has one. After an error `rows` is not usable.
pub(super) fn parse(line: &[u8], place: u64, indexing: Indexing, rows: &mut Rows) -> Parsed<()> {
    let line = content(line)?;
    // Splitting at Unicode's spaces, such as the no-break space, is slower.
    let outcome = match line.is_ascii() {
        true => parse_tokens(line, line.split_ascii_whitespace(), place, indexing, rows),
        false => parse_tokens(line, line.split_whitespace(), place, indexing, rows),
    };
    outcome.map_err(|cause| or_invisible(line, cause))
}

fn parse_tokens<'a>(
    line: &str,
    mut tokens: impl Iterator<Item = &'a str> + Clone,
    place: u64,
    indexing: Indexing,
    rows: &mut Rows,
) -> Parsed<()> {
    let Some(label) = tokens.next() else { return Ok(()) };
    let label = number(label, "label").map_err(|cause| explain_label(label, line, cause))?;
    let start = rows.columns.len();
    while let Some(token) = tokens.next() {
        let Some(colon) = token.bytes().position(|byte| byte == b':') else {
            return Err(format!(
                "expected index:value, not {}; each value needs its index, as in \"1 1:0.5 2:3\"",
                quoted(token)
            ));
        };
        let (key, mut value) = (&token[..colon], &token[colon + 1..]);
        if value.is_empty() {
            // LIBSVM allows a space after the colon.
            value = tokens.clone().next().filter(|next| !next.contains(':')).unwrap_or("");
            tokens.next();
        }
        let value = number(value, "value")?;
        if key != "qid" {
            let column = index(key)?.checked_sub(indexing.first()).ok_or(
                "index 0 is used, but indices start at 1; pass zero_based=True for this file and \
                 for every file that is used with it",
            )?;
            rows.columns.push(column);
            rows.values.push(value);
        }
    }
    let (columns, values) = (&mut rows.columns[start..], &mut rows.values[start..]);
    if !columns.is_sorted_by(|a, b| a < b) {
        sort(columns, values, indexing)?;
    }
    rows.width = rows.width.max(columns.last().map_or(0, |&last| last as usize + 1));
    rows.starts.push(rows.columns.len());
    rows.labels.push(label);
    rows.lines.push(place);
    Ok(())
}

fn sort(columns: &mut [u32], values: &mut [f64], indexing: Indexing) -> Parsed<()> {
    let mut entries: Vec<_> = columns.iter().copied().zip(values.iter().copied()).collect();
    entries.sort_unstable_by_key(|entry| entry.0);
    if let Some([(column, _), _]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
        let index = column + indexing.first();
        return Err(format!("index {index} is repeated; give each feature one value"));
    }
    for (i, entry) in entries.into_iter().enumerate() {
        (columns[i], values[i]) = entry;
    }
    Ok(())
}

/// A bad first token usually means another kind of file.
#[cold]
fn explain_label(label: &str, line: &str, cause: String) -> String {
    let shown = quoted(label);
    if !line.contains(':') && line.contains([',', ';']) {
        format!(
            "{} looks like CSV; pass --format csv to a command that reads tables, or convert it to lines of \"label index:value ...\"",
            quoted(line)
        )
    } else if label.contains([',', ';']) && label.contains(':') {
        format!("{shown} has commas or semicolons; separate the label and the entries with spaces")
    } else if label.contains(':') {
        format!("the label is missing before {shown}; if it is unknown, write any number")
    } else if label.contains(',') {
        format!(
            "the label {shown} has a comma; multilabel rows are not supported, and decimals \
             need a point"
        )
    } else {
        format!("{cause}; a line is \"label index:value ...\", or a comment after #")
    }
}
