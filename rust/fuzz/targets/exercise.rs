//! Uses a model that loaded: nothing may panic, and whatever is written must read back.

use svmrs::files::{Format, ModelFile};
use svmrs::{Execution, Layout, Matrix, Output};

const OUTPUTS: [Output; 4] =
    [Output::Prediction, Output::Decisions, Output::ClassScores, Output::Probabilities];

pub fn exercise(bytes: &[u8]) {
    let Ok(file) = ModelFile::from_bytes(bytes, false) else { return };
    let features = file.model.parts().features;
    for width in [1, features, features.saturating_add(2)] {
        // An empty row, and one with its first and last features set.
        let mut columns = vec![0, width.saturating_sub(1) as u32];
        columns.dedup();
        let values = vec![0.5; columns.len()];
        let starts = vec![0, 0, columns.len()].into();
        let layout = Layout::Csr { starts, columns: columns.into() };
        let Ok(samples) = Matrix::new(2, width, layout, values) else { continue };
        for output in OUTPUTS {
            let execution = Execution { threads: Some(1), ..Execution::default() };
            if let Ok(values) = file.model.apply((&samples).into(), output, execution) {
                assert_eq!(values.len(), 2 * file.model.output_width(output));
            }
        }
    }

    let file = ModelFile { metadata: None, ..file.with_sorted_classes().unwrap() };
    let native = ModelFile::from_bytes(&file.to_bytes(Format::Svmrs).unwrap(), false).unwrap();
    assert_eq!(native.model.parts(), file.model.parts());
    if let Ok(text) = file.to_bytes(Format::Libsvm) {
        let back = ModelFile::from_bytes(&text, false).unwrap().with_sorted_classes().unwrap();
        assert_eq!(back.model.parts().coefficients, file.model.parts().coefficients);
    }
}
