//! Model files, as a Rust program uses them.

use std::assert_matches;
use std::path::Path;

use svmrs::files::{FileError, Format, ModelFile, SvmType, seal};
use svmrs::{Dataset, Execution, Formulation, Matrix, Model, Output, Params};

const FORMULATIONS: [Formulation; 5] = [
    Formulation::Svc { c: 1.0 },
    Formulation::NuSvc { nu: 0.4 },
    Formulation::Svr { c: 1.0, epsilon: 0.1 },
    Formulation::NuSvr { c: 1.0, nu: 0.4 },
    Formulation::OneClass { nu: 0.4 },
];

fn samples() -> Matrix<'static> {
    let mut random = fastrand::Rng::with_seed(1);
    Matrix::dense(30, 2, (0..60).map(|i| (i / 2 % 3) as f64 + random.f64()).collect::<Vec<_>>())
        .unwrap()
}

fn trained(formulation: Formulation) -> ModelFile {
    let targets: Vec<f64> = (0..30).map(|i| [7.0, -2.0, 3.0][i % 3]).collect();
    let params = Params { formulation, probability: true, ..Params::default() };
    ModelFile::new(params.fit(&Dataset::new(&samples(), &targets)).unwrap(), formulation).unwrap()
}

fn decisions(model: &Model, samples: &Matrix<'_>) -> svmrs::Result<Vec<f64>> {
    model.apply(samples.into(), Output::Decisions, Execution::default())
}

#[test]
fn both_formats_keep_every_bit_of_the_decision_values() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    for formulation in FORMULATIONS {
        let file = trained(formulation);
        for format in [Format::Svmrs, Format::Libsvm] {
            file.save(&path, format).unwrap();
            let loaded = ModelFile::load(&path).unwrap();
            assert_eq!(SvmType::of(&loaded.model), formulation.into());
            assert_eq!(loaded.model.parts().calibration, file.model.parts().calibration);
            let [actual, expected] = [&loaded, &file].map(|f| decisions(&f.model, &samples()));
            assert_eq!(actual.unwrap(), expected.unwrap());
            assert_eq!(loaded.to_bytes(format).unwrap(), std::fs::read(&path).unwrap());
        }
    }
}

#[test]
fn metadata_and_reports_need_the_native_format() {
    let file = ModelFile { metadata: Some("größe".into()), ..trained(FORMULATIONS[0]) };
    let loaded = ModelFile::from_bytes(&file.to_bytes(Format::Svmrs).unwrap(), false).unwrap();
    assert_eq!((&loaded.metadata, &loaded.reports), (&file.metadata, &file.reports));
    assert_matches!(file.to_bytes(Format::Libsvm), Err(FileError::Unrepresentable(_)));
}

#[test]
fn a_plain_file_does_not_get_a_compressions_name() {
    let folder = tempfile::tempdir().unwrap();
    let saved = trained(FORMULATIONS[0]).save(folder.path().join("model.gz"), Format::Svmrs);
    assert_matches!(saved, Err(FileError::CompressedName("gz")));
}

#[test]
fn a_file_from_python_predicts_what_it_did_there() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    // Only a packaged crate has this file, and it comes without the Python tests' fixtures.
    if root.join("Cargo.toml.orig").exists() {
        return;
    }
    let folder = root.join("../../tests/exchange/fixtures/version1");
    for name in ["nu_svc", "svr", "nu_svr", "one_class", "from_sklearn", "from_libsvm"] {
        let record = std::fs::read(folder.join(name).with_extension("json")).unwrap();
        let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
        let rows: Vec<Vec<f64>> = serde_json::from_value(record["samples"].clone()).unwrap();
        let expected: Vec<f64> =
            serde_json::from_value(record["outputs"]["predict"].clone()).unwrap();

        let model = ModelFile::load(folder.join(name).with_extension("svmrs")).unwrap().model;
        let samples = Matrix::dense(rows.len(), rows[0].len(), rows.concat()).unwrap();
        let actual = model.predict(&samples).unwrap();
        assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-10), "{name}");
    }
}

#[test]
fn an_edited_file_is_refused_or_usable() {
    let (mut random, mut usable) = (fastrand::Rng::with_seed(2), 0);
    for file in FORMULATIONS.map(trained) {
        for format in [Format::Svmrs, Format::Libsvm] {
            let whole = file.to_bytes(format).unwrap();
            for _ in 0..500 {
                let mut bytes = whole.clone();
                for _ in 0..random.usize(1..4) {
                    bytes[random.usize(..whole.len())] =
                        *random.choice(b"019-e: \n\0\xff").unwrap();
                }
                if format == Format::Svmrs {
                    seal(&mut bytes);
                }
                let Ok(ModelFile { model, .. }) = ModelFile::from_bytes(&bytes, false) else {
                    continue;
                };
                if let Ok(values) = decisions(&model, &samples()) {
                    assert!(values.iter().all(|value| value.is_finite()));
                    usable += 1;
                }
            }
        }
    }
    assert!(usable > 500, "the edits must reach past the checks");
}
