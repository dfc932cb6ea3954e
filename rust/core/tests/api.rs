//! The crate as a Rust user meets it.

use std::ops::ControlFlow;

use svmrs::{
    Dataset, Error, Execution, Formulation, Gamma, KernelCallback, KernelKind, Layout, Matrix,
    Model, Output, Params, Progress, Samples, SimdLevel, Stop,
};

/// Random rows, labelled by the sign of a noisy product of two features.
fn data(rows: usize, columns: usize) -> (Vec<f64>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(3);
    let values: Vec<f64> = (0..rows * columns).map(|_| 2.0 * random.f64() - 1.0).collect();
    let label = |row: &[f64]| (row[0] * row[1] + 0.3 * (random.f64() - 0.5)).signum();
    let labels = values.chunks(columns).map(label).collect();
    (values, labels)
}

fn rbf(a: &[f64], b: &[f64]) -> f64 {
    (-0.5 * a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp()
}

fn rbf_params() -> Params {
    Params { gamma: Gamma::Value(0.5), tol: 1e-9, ..Params::default() }
}

fn decisions(model: &Model, x: &Matrix<'_>, execution: Execution<'_>) -> Vec<f64> {
    model.apply(x.into(), Output::Decisions, execution).unwrap()
}

#[test]
fn each_output_is_the_model_of_its_own_column() {
    let line = Matrix::dense(6, 1, vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
    let columns = [[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], [1.0, 1.0, 0.0, 0.0, 1.0, 1.0]];
    let targets = Vec::from_iter((0..6).flat_map(|row| columns.map(|column| column[row])));
    let params = Params { outputs: svmrs::Outputs::Columns(2), ..rbf_params() };
    let fit = params.fit(&Dataset::new(&line, &targets)).unwrap();
    assert_eq!(fit.model.predict(&line).unwrap(), targets);
    for (index, column) in columns.iter().enumerate() {
        let alone = rbf_params().fit(&Dataset::new(&line, column)).unwrap().model;
        let own = fit.model.output(index).unwrap();
        assert_eq!(own.parts().support, alone.parts().support);
        assert!((own.parts().intercepts[0] - alone.parts().intercepts[0]).abs() < 1e-6);
    }
    assert!(fit.model.output(2).is_err() && params.fit(&Dataset::new(&line, &columns[0])).is_err());
}

#[test]
fn every_simd_level_agrees_with_the_kernels_definition() {
    // Each share of non-zeros takes another shape of tile, and the longer rows are cached.
    let shapes = [(9, 2, 1), (67, 3, 1), (401, 17, 1), (1301, 150, 1), (401, 60, 3)];
    for (rows, columns, sparsity) in shapes.into_iter().chain([(401, 100, 10), (301, 900, 90)]) {
        let ((mut values, y), mut random) = (data(rows, columns), fastrand::Rng::with_seed(0));
        let scale = (9.0 * sparsity as f64 / columns as f64).sqrt();
        values
            .iter_mut()
            .for_each(|v| *v *= if random.usize(..sparsity) == 0 { scale } else { 0.0 });
        let x = Matrix::dense(rows, columns, &values[..]).unwrap();
        for simd in SimdLevel::available() {
            let execution = Execution { simd: Some(simd), ..Execution::default() };
            let fit = rbf_params().fit_with(&Dataset::new(&x, &y), None, execution).unwrap();
            assert_eq!(fit.reports[0].stop, Stop::Converged);
            let parts = fit.model.parts();
            let rows = values.chunks(columns).zip(&y).zip(decisions(&fit.model, &x, execution));
            for (index, ((row, y), value)) in (0..).zip(rows).step_by(1 + columns / 30) {
                let vector = |index: u32| &values[index as usize * columns..][..columns];
                let terms = parts.support.iter().zip(&parts.coefficients);
                let sum: f64 = terms.map(|(&index, b)| b * rbf(row, vector(index))).sum();
                assert!((sum + parts.intercepts[0] - value).abs() < 1e-12, "{}", simd.name());
                // The KKT conditions. The first class, -1, is the positive one.
                let place = parts.support.iter().position(|&vector| vector == index);
                let (size, margin) =
                    (place.map_or(0.0, |at| parts.coefficients[at].abs()), -y * value);
                assert!(
                    (size == 1.0 || margin > 1.0 - 1e-8) && (size == 0.0 || margin < 1.0 + 1e-8)
                );
            }
        }
    }
}

#[test]
fn a_callback_gives_the_built_in_kernels_model() {
    struct Rbf(Vec<f64>);
    impl KernelCallback for Rbf {
        fn samples(&self) -> usize {
            self.0.len() / 2
        }

        fn block(&self, references: &[u32], samples: &[u32]) -> svmrs::Result<Vec<f64>> {
            let row = |index: u32| &self.0[2 * index as usize..][..2];
            Ok(references
                .iter()
                .flat_map(|&r| samples.iter().map(move |&s| rbf(row(r), row(s))))
                .collect())
        }
    }
    let (values, y) = data(300, 2);
    let x = Matrix::dense(300, 2, values.clone()).unwrap();
    let built_in = rbf_params().fit(&Dataset::new(&x, &y)).unwrap();
    let params = Params { kernel: KernelKind::Precomputed, ..rbf_params() };
    let called = params.fit(&Dataset::new(Samples::Callback(&Rbf(values)), &y)).unwrap();
    assert!((called.reports[0].objective / built_in.reports[0].objective - 1.0).abs() < 1e-10);
}

#[test]
fn an_observer_can_cancel() {
    let (values, y) = data(300_000, 2);
    let x = Matrix::dense(300_000, 2, values).unwrap();
    let observer = |progress: &Progress| match progress.fraction {
        0.0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    };
    for threads in [1, 3] {
        let execution =
            Execution { threads: Some(threads), observer: Some(&observer), ..Execution::default() };
        let result = Params::default().fit_with(&Dataset::new(&x, &y), None, execution);
        assert!(matches!(result, Err(Error::Interrupted)));
    }
}

#[test]
fn errors_are_typed() {
    let x = Matrix::dense(3, 1, vec![0.0, 1.0, 2.0]).unwrap();
    let fit = |formulation, x: &Matrix<'_>, y: &[f64]| {
        let params = Params { formulation, kernel: KernelKind::Linear, ..Params::default() };
        params.fit(&Dataset::new(x, y)).unwrap_err()
    };
    let (y, soft) = ([0.0, 1.0, 0.0], Formulation::Svc { c: 1.0 });
    assert!(matches!(fit(Formulation::Svc { c: f64::INFINITY }, &x, &y), Error::NotSeparable));
    assert!(matches!(fit(Formulation::NuSvc { nu: 0.9 }, &x, &y), Error::InfeasibleNu { .. }));
    assert!(matches!(
        fit(Formulation::Svc { c: 0.0 }, &x, &y),
        Error::InvalidParameter { name: "C", .. }
    ));
    assert!(matches!(fit(soft, &x, &y[..2]), Error::InvalidData(_)));
    let holed = Matrix::dense(3, 1, vec![0.0, f32::NAN, 2.0]).unwrap();
    assert!(matches!(fit(soft, &holed, &y), Error::NonFinite { row: 1, column: 0, .. }));
}

#[test]
fn malformed_matrices_are_refused() {
    assert!(Matrix::dense(2, 2, vec![0.0; 3]).is_err());
    let csr = |starts: &[usize], columns: &[u32]| {
        let layout = Layout::Csr { starts: starts.into(), columns: columns.into() };
        Matrix::new(2, 3, layout, vec![1.0; 2]).is_ok()
    };
    assert!(csr(&[0, 2, 2], &[0, 2]));
    assert!(!csr(&[], &[0, 2]) && !csr(&[0, 3, 2], &[0, 2]) && !csr(&[0, 1, 1], &[0, 2]));
    assert!(!csr(&[0, 2, 2], &[2, 0]) && !csr(&[0, 2, 2], &[1, 1]) && !csr(&[0, 2, 2], &[0, 3]));
}

#[test]
fn inconsistent_parts_make_no_model() {
    let (values, y) = data(30, 2);
    let x = Matrix::dense(30, 2, values).unwrap();
    let model = Params::default().fit(&Dataset::new(&x, &y)).unwrap().model;
    let alterations: [fn(&mut svmrs::ModelParts); 5] = [
        |parts| parts.support.clear(),
        |parts| parts.coefficients[0] = f64::NAN,
        |parts| parts.intercepts.push(0.0),
        |parts| parts.features = 7,
        |parts| parts.vectors = None,
    ];
    for alter in alterations {
        let mut parts = model.parts().clone();
        alter(&mut parts);
        assert!(matches!(Model::new(parts), Err(Error::InvalidModel(_))));
    }
}

#[test]
fn a_regressor_after_a_one_class_candidate_is_fitted_to_the_targets() {
    use svmrs::selection::{Fold, cross_validate};
    let (values, y) = data(60, 2);
    let x = Matrix::dense(60, 2, values).unwrap();
    let candidates = [Formulation::OneClass { nu: 0.5 }, Formulation::Svr { c: 1.0, epsilon: 0.1 }]
        .map(|formulation| Params { formulation, tol: 1e-8, ..Params::default() });
    let run = |candidates: &[Params]| {
        let folds = [Fold::testing((0..20).collect())];
        cross_validate(
            candidates,
            &Dataset::new(&x, &y),
            &folds,
            Output::Decisions,
            Execution::default(),
        )
        .unwrap()
    };
    for (together, candidate) in run(&candidates).iter().zip(candidates) {
        let alone = &run(&[candidate])[0].values;
        assert!(alone.iter().any(|value| value.abs() > 0.1));
        assert!(together.values.iter().zip(alone).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}
