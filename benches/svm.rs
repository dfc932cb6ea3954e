//! `cargo bench`: the tile, the cache, each formulation, linear SVMs and prediction, on seeded synthetic data.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use svmrs::linear::{self, LinearParams, Loss, Penalty};
use svmrs::{Dataset, Execution, Formulation, Matrix, Model, Output, Params, SimdLevel};

/// Uniform features, of which about `filled` are not zero, and a noisy smooth function of them.
fn data(rows: usize, columns: usize, filled: f64) -> (Matrix<'static>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut entry = || if random.f64() < filled { 2.0 * random.f64() - 1.0 } else { 0.0 };
    let values: Vec<f64> = (0..rows * columns).map(|_| entry()).collect();
    let spread = (columns as f64 * filled).sqrt();
    let target = |row: &[f64]| (3.0 * row.iter().sum::<f64>() / spread).sin() + random.f64() - 0.5;
    let targets = values.chunks(columns).map(target).collect();
    (Matrix::dense(rows, columns, values).unwrap(), targets)
}

/// The targets cut into classes of equal width.
fn classes(targets: &[f64], count: usize) -> Vec<f64> {
    targets.iter().map(|target| ((target + 1.5) / 3.0 * count as f64).floor()).collect()
}

fn train(x: &Matrix<'_>, y: &[f64], params: &Params) -> Model {
    params.fit(&Dataset::new(x, y)).unwrap().model
}

/// Kernel values a second on one thread. Labels run in float32, decision values in float64.
fn tile(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tile");
    for (name, columns, filled) in [("narrow", 10, 1.0), ("wide", 512, 1.0), ("sparse", 4000, 0.01)]
    {
        let (x, y) = data(2000, columns, filled);
        let model = train(&x, &classes(&y, 2), &Params::default());
        group.throughput(Throughput::Elements((x.rows() * model.parts().support.len()) as u64));
        for simd in SimdLevel::available() {
            let execution =
                Execution { threads: Some(1), simd: Some(simd), ..Execution::default() };
            for (precision, output) in [("f32", Output::Prediction), ("f64", Output::Decisions)] {
                let id = BenchmarkId::new(format!("{name}/{precision}"), simd.name());
                group.bench_function(id, |b| {
                    b.iter(|| model.apply((&x).into(), output, execution).unwrap())
                });
            }
        }
    }
}

/// One fit on wide data, from no room at all to room for every row.
fn cache(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cache");
    let (x, y) = data(4000, 256, 1.0);
    let y = classes(&y, 2);
    for cache_size in [0.001, 20.0, 500.0] {
        let params =
            Params { formulation: Formulation::Svc { c: 10.0 }, cache_size, ..Params::default() };
        group.bench_function(format!("{cache_size} MB"), |b| b.iter(|| train(&x, &y, &params)));
    }
}

fn formulations(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fit");
    for rows in [500, 10_000] {
        let (x, y) = data(rows, 10, 1.0);
        let (two, five) = (classes(&y, 2), classes(&y, 5));
        for (name, formulation, y) in [
            ("svc", Formulation::Svc { c: 1.0 }, &two),
            ("svc-5-classes", Formulation::Svc { c: 1.0 }, &five),
            ("nu-svc", Formulation::NuSvc { nu: 0.6 }, &two),
            ("svr", Formulation::Svr { c: 1.0, epsilon: 0.1 }, &y),
            ("nu-svr", Formulation::NuSvr { c: 1.0, nu: 0.5 }, &y),
            ("one-class", Formulation::OneClass { nu: 0.1 }, &y),
        ] {
            let params = Params { formulation, ..Params::default() };
            group
                .bench_function(BenchmarkId::new(name, rows), |b| b.iter(|| train(&x, y, &params)));
        }
    }
}

/// Newton's method takes the tall table, and coordinate descent the sparse one.
fn linear_svms(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("linear");
    for (shape, rows, columns, filled) in [("tall", 50_000, 20, 1.0), ("sparse", 3000, 4000, 0.002)]
    {
        let (x, y) = data(rows, columns, filled);
        let (two, eight) = (classes(&y, 2), classes(&y, 8));
        for (name, penalty, loss, y) in [
            ("squared-hinge", Penalty::L2, Loss::SquaredHinge, &two),
            ("hinge", Penalty::L2, Loss::Hinge, &two),
            ("l1", Penalty::L1, Loss::SquaredHinge, &two),
            ("8-classes", Penalty::L2, Loss::SquaredHinge, &eight),
            ("crammer-singer", Penalty::L2, Loss::CrammerSinger, &eight),
            ("svr", Penalty::L2, Loss::EpsilonInsensitive(0.1), &y),
        ] {
            let params = LinearParams { penalty, loss, c: 0.1, ..LinearParams::default() };
            let fit = || params.fit(&linear::Dataset::new(&x, y), None, Execution::default());
            group.bench_function(BenchmarkId::new(name, shape), |b| b.iter(|| fit().unwrap()));
        }
    }
}

fn prediction(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("predict");
    let (x, y) = data(5000, 20, 1.0);
    for count in [2, 5] {
        let model = train(&x, &classes(&y, count), &Params::default());
        for rows in [1, 5000] {
            let (samples, _) = data(rows, 20, 1.0);
            let id = BenchmarkId::new(format!("{count}-classes"), rows);
            group.bench_function(id, |b| b.iter(|| model.predict(&samples).unwrap()));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    targets = tile, cache, formulations, linear_svms, prediction
}
criterion_main!(benches);
