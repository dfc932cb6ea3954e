//! Data files and range files: exact cases, and seeded mutations like the fuzzers'.

use svmrs::svmlight::{Indexing, Interval, Reader, Rows, Scaling, Sink, read, write};
use svmrs::{Execution, Result};

const DATA: &str = "\u{feff}+1 qid:3 1:0.5 7:-2e3 # note\r\n\n-1\r2 3:1 2:4\t2147483647:1\n3 1:1";
const RANGES: &str = "y\n0 1\n-3 5\nx\n-1 1\n1 0 4\n3 -2 0.10000000000000001\n";

fn text_of(writer: impl FnOnce(Sink<'_>) -> Result<()>) -> Result<String> {
    let mut text = Vec::new();
    writer(&mut |block| {
        text.extend(block);
        Ok(())
    })?;
    Ok(String::from_utf8(text).unwrap())
}

fn scaled(scaling: &Scaling, rows: &Rows) -> Result<String> {
    text_of(|sink| scaling.write_scaled(&rows.matrix()?, &rows.labels, sink, Execution::default()))
}

fn mutations(text: &str) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..5000).map(move |_| {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            let byte = *rng.choice(b"0129:.,-e #xy\r\n\0\xff").unwrap();
            match rng.usize(..3) {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, byte),
                _ => drop(bytes.remove(at)),
            }
        }
        bytes
    })
}

#[test]
fn a_file_gives_its_samples_and_their_lines() -> Result<()> {
    let expected = Rows {
        labels: vec![1.0, -1.0, 2.0, 3.0],
        lines: vec![1, 3, 4, 5],
        starts: vec![0, 2, 2, 5, 6],
        columns: vec![0, 6, 1, 2, 2147483646, 0],
        values: vec![0.5, -2000.0, 4.0, 1.0, 1.0, 1.0],
        width: 2147483647,
    };
    assert_eq!(read(DATA.as_bytes(), Indexing::FromOne)?, expected);
    let (samples, execution) = (expected.matrix()?, Execution::default());
    let text =
        text_of(|sink| write(&samples, &expected.labels, Indexing::FromOne, sink, execution));
    assert_eq!(text?, "1 1:0.5 7:-2000\n-1\n2 2:4 3:1 2147483647:1\n3 1:1\n");
    Ok(())
}

#[test]
fn where_the_blocks_are_cut_changes_neither_samples_nor_errors() {
    let mut valid = 0;
    for (case, bytes) in mutations(DATA).enumerate() {
        let (mut reader, execution) = (Reader::new(Indexing::FromOne), Execution::default());
        let fed = bytes.chunks(1 + case % 9).try_for_each(|block| reader.feed(block, execution));
        let cut = fed.and_then(|()| reader.finish(execution)).map(|()| reader.take());
        let whole = read(&bytes[..], Indexing::FromOne);
        assert_eq!(format!("{cut:?}"), format!("{whole:?}"));
        valid += usize::from(whole.is_ok_and(|rows| rows.matrix().map(|_| true).unwrap()));
    }
    assert!((500..4500).contains(&valid), "{valid}");
}

#[test]
fn a_line_without_end_is_refused() {
    let error = read(std::io::repeat(b'1'), Indexing::FromOne).unwrap_err();
    assert!(error.to_string().starts_with("line 1: it is past the limit"), "{error}");
}

#[test]
fn scaling_counts_absent_entries_as_zero_and_drops_constant_features() -> Result<()> {
    let rows = read(&b"10 1:1 2:7 3:3\n20 1:2 2:7\n40 1:3 2:7 3:1\n"[..], Indexing::FromZero)?;
    let limits = Interval { low: -1.0, high: 1.0 };
    let scaling = Scaling::measure(&rows.matrix()?, limits, Execution::default())?
        .or_labels(&rows.labels, Interval { low: 0.0, high: 3.0 })?;
    assert_eq!(scaling.to_string(), "y\n0 3\n10 40\nx\n-1 1\n1 1 3\n3 0 3\n");
    assert_eq!(scaled(&scaling, &rows)?, "0 1:-1 3:1 \n1 3:-1 \n3 1:1 3:-0.333333 \n");
    Ok(())
}

#[test]
fn any_range_file_that_reads_survives_writing_and_scales() -> Result<()> {
    assert_eq!(Scaling::from_range_file(RANGES.as_bytes())?.to_string(), RANGES);
    let (rows, mut valid) = (read(DATA.as_bytes(), Indexing::FromZero)?, 0);
    for scaling in mutations(RANGES).filter_map(|bytes| Scaling::from_range_file(&bytes).ok()) {
        assert_eq!(Scaling::from_range_file(scaling.to_string().as_bytes())?, scaling);
        if let Ok(text) = scaled(&scaling, &rows) {
            assert_eq!(read(text.as_bytes(), Indexing::FromZero)?.labels.len(), 4);
            valid += 1;
        }
    }
    assert!(valid > 200, "{valid}");
    Ok(())
}
