//! Judging a model whose last line has no line feed. The format has no checksum, and a line that
//! has lost its end is still a valid line, so the earlier lines are the only evidence.

use crate::{Layout, Model, Values};

/// How many earlier support vectors it takes to show what a whole one looks like.
const ENOUGH_VECTORS: usize = 5;

/// Whether the last line has lost its end.
pub(super) enum Ending {
    Whole,
    Doubtful,
    Cut,
}

/// The text of `model` is `before`, and then the line `last`.
pub(super) fn judge(model: &Model, before: &[u8], last: &[u8]) -> Ending {
    let parts = model.parts();
    if parts.support.is_empty() {
        return Ending::Whole;
    }
    // LIBSVM itself puts a space after each entry, and always ends the line.
    let is_libsvms = before.ends_with(b" \n") || before.ends_with(b" \r\n");
    let ends_in_space = last.trim_ascii_end().len() < last.len();
    if is_libsvms && !ends_in_space {
        return Ending::Cut;
    }
    let Some((Layout::Csr { starts, columns }, Values::F64(values))) =
        parts.vectors.as_ref().map(|vectors| (vectors.layout(), vectors.values()))
    else {
        return if ends_in_space { Ending::Whole } else { Ending::Doubtful };
    };
    let mut earlier = starts.array_windows().map(|&[start, end]| &columns[start..end]);
    let vector = earlier.next_back().unwrap_or_default();
    let count = earlier.len();
    let is_pattern = count >= ENOUGH_VECTORS;

    let widest = earlier.clone().filter_map(<[u32]>::last).max();
    let reaching = earlier.clone().filter(|other| other.last() == widest).count();
    let should_reach = is_pattern && (reaching == count || (is_libsvms && 2 * reaching > count));
    // As in one-hot data.
    let common_length = earlier.clone().next().map(<[u32]>::len);
    let common_length = common_length.filter(|&n| is_pattern && earlier.all(|v| v.len() == n));
    let is_binary = is_pattern && values.array_windows().all(|[a, b]| a == b);

    if (widest.is_some() && vector.last() == widest) || common_length == Some(vector.len()) {
        if ends_in_space || is_binary { Ending::Whole } else { Ending::Doubtful }
    } else if (should_reach && vector.last() < widest) || common_length > Some(vector.len()) {
        Ending::Cut
    } else {
        Ending::Doubtful
    }
}
