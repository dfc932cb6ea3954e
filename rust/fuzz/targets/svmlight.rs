//! Any bytes give an error or samples, however they are cut, and the samples survive writing.
#![no_main]

use svmrs::Execution;
use svmrs::svmlight::{Indexing, Reader, read, write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let indexing =
        if bytes.len().is_multiple_of(2) { Indexing::FromZero } else { Indexing::FromOne };
    let execution = Execution::default();
    let whole = read(bytes, indexing).map_err(|error| error.to_string());

    let mut reader = Reader::new(indexing);
    let fed =
        bytes.chunks(1 + bytes.len() % 23).try_for_each(|block| reader.feed(block, execution));
    let cut = fed.and_then(|()| reader.finish(execution)).map(|()| reader.take());
    assert_eq!(cut.map_err(|error| error.to_string()), whole);

    let Ok(rows) = whole else { return };
    let mut text = Vec::new();
    let mut sink = |block: &[u8]| {
        text.extend(block);
        Ok(())
    };
    write(&rows.matrix().unwrap(), &rows.labels, indexing, &mut sink, execution).unwrap();
    let mut again = read(&text[..], indexing).unwrap();
    assert_eq!((&again.labels, again.width), (&rows.labels, rows.width));
    again.values.retain(|&value| value != 0.0);
    assert!(again.values.iter().eq(rows.values.iter().filter(|&&value| value != 0.0)));
});
