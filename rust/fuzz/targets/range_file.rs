//! Any bytes give an error or a scaling, which survives writing and scales to a readable file.
#![no_main]

use svmrs::svmlight::{Indexing, Scaling, read};
use svmrs::{Execution, Matrix};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(scaling) = Scaling::from_range_file(bytes) else { return };
    assert_eq!(Scaling::from_range_file(scaling.to_string().as_bytes()).unwrap(), scaling);

    let samples = Matrix::dense(2, 3, vec![0.0, 1.0, -2.5, 1e30, 0.0, 1e-30]).unwrap();
    let mut text = Vec::new();
    let mut sink = |block: &[u8]| {
        text.extend(block);
        Ok(())
    };
    if scaling.write_scaled(&samples, &[1.0, -7.5], &mut sink, Execution::default()).is_ok() {
        assert_eq!(read(&text[..], Indexing::FromZero).unwrap().labels.len(), 2);
    }
});
