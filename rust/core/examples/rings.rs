//! Separates two noisy rings: `cargo run --release --example rings`.

use svmrs::{Dataset, Formulation, Matrix, Params, Result};

/// Points on circles of radius 1 and 2, labelled by their circle.
fn rings(count: usize, seed: u64) -> Result<(Matrix<'static>, Vec<f64>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let labels: Vec<f64> = (0..count).map(|index| (1 + index % 2) as f64).collect();
    let points = labels.iter().flat_map(|ring| {
        let radius = ring + 0.8 * (random.f64() - random.f64());
        let (sin, cos) = (random.f64() * std::f64::consts::TAU).sin_cos();
        [radius * cos, radius * sin]
    });
    Ok((Matrix::dense(count, 2, points.collect::<Vec<f64>>())?, labels))
}

fn main() -> Result<()> {
    let (train, labels) = rings(20_000, 1)?;
    let params = Params { formulation: Formulation::Svc { c: 10.0 }, ..Params::default() };
    let fit = params.fit(&Dataset::new(&train, &labels))?;
    let (vectors, report) = (fit.model.parts().support.len(), fit.reports[0]);
    println!("{vectors} support vectors, KKT gap {:.1e} ({:?})", report.gap, report.stop);

    let (test, truth) = rings(5_000, 2)?;
    let right = fit.model.predict(&test)?.iter().zip(&truth).filter(|(a, b)| a == b).count();
    println!("{right} of {} new points classified correctly", truth.len());
    Ok(())
}
