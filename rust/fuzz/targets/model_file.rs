#![no_main]

mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::exercise(bytes);
    // With its checksum set right, a mutation reaches the checks behind it.
    let mut sealed = bytes.to_vec();
    svmrs::files::seal(&mut sealed);
    exercise::exercise(&sealed);
});
