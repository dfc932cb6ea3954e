//! Linear SVMs as a Rust user meets them.

use svmrs::files::{Format, ModelFile, liblinear_text};
use svmrs::linear::{Dataset, LinearModel, LinearParams, Loss, Penalty};
use svmrs::{Execution, Matrix, SimdLevel, Stop};

/// Rows whose first columns are dense, and five classes that depend on them.
fn data(rows: usize, columns: usize) -> (Matrix<'static>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut entry = |at| if at % columns < 5 || random.f64() < 0.1 { random.f64() } else { 0.0 };
    let values: Vec<f64> = (0..rows * columns).map(&mut entry).collect();
    let label = |row: &[f64]| (2.0 * row[0] + 2.0 * row[1] + random.f64()).floor();
    let labels = values.chunks(columns).map(label).collect();
    (Matrix::dense(rows, columns, values).unwrap(), labels)
}

#[test]
fn two_points_give_the_closed_form() {
    let samples = Matrix::dense(2, 1, vec![-1.0, 1.0]).unwrap();
    // Each weight minimises penalty(w) + 2 C loss(w), with C = 0.4.
    for (penalty, loss, weight) in [
        (Penalty::L2, Loss::SquaredHinge, 1.6 / 2.6),
        (Penalty::L2, Loss::Hinge, 0.8),
        (Penalty::L1, Loss::SquaredHinge, 0.6 / 1.6),
        (Penalty::L2, Loss::EpsilonInsensitive(0.5), 0.5),
    ] {
        let params = LinearParams { penalty, loss, c: 0.4, ..LinearParams::default() };
        let fit = params.fit(&Dataset::new(&samples, &[-1.0, 1.0]), None, Execution::default());
        assert!((fit.unwrap().model.weights[0] - weight).abs() < 1e-9, "{loss:?}");
    }
}

#[test]
fn every_simd_level_finds_the_same_minimum() {
    for (columns, loss) in [(7, Loss::Hinge), (150, Loss::SquaredHinge), (21, Loss::CrammerSinger)]
    {
        let (samples, labels) = data(600, columns);
        let params = LinearParams { loss, tol: 1e-8, ..LinearParams::default() };
        let objective = |simd| {
            let execution = Execution { simd: Some(simd), ..Execution::default() };
            let reports =
                params.fit(&Dataset::new(&samples, &labels), None, execution).unwrap().reports;
            assert!(reports.iter().all(|report| report.stop == Stop::Converged));
            reports.iter().map(|report| report.objective).sum::<f64>()
        };
        let all: Vec<f64> = SimdLevel::available().into_iter().map(objective).collect();
        assert!(all.iter().all(|other| (other / all[0] - 1.0).abs() < 2e-8), "{all:?}");
    }
}

#[test]
fn a_model_comes_back_from_both_kinds_of_file() {
    let (samples, labels) = data(200, 9);
    let params = LinearParams::default();
    let model =
        params.fit(&Dataset::new(&samples, &labels), None, Execution::default()).unwrap().model;
    let file = ModelFile { model: model.to_model().unwrap(), reports: Vec::new(), metadata: None };
    for bytes in [file.to_bytes(Format::Svmrs).unwrap(), liblinear_text(&model, &params).unwrap()] {
        let read = ModelFile::from_bytes(&bytes, false).unwrap().model;
        assert_eq!(LinearModel::from_model(&read).unwrap(), model);
        assert_eq!(
            read.predict(&samples).unwrap(),
            model.predict(&samples, Execution::default()).unwrap()
        );
    }
}
