//! Every kernel matrix, at every precision and SIMD level, against K from its formula.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{KernelStore, ProblemMatrix, Submatrix};
use crate::data::{Index, KernelCallback, Matrix, Position, Row, SampleId, Samples};
use crate::error::Result;
use crate::kernel::{Gram, Kernel, KernelKind, Origin};
use crate::runtime::{Context, Execution, Experiment, Precision, Real, SimdLevel, with_real};

/// More than a page of float32 values, and a multiple of no tile's size.
const ROWS: usize = 587;

/// Samples, with K from its formula.
struct Case {
    features: Matrix<'static>,
    kernel: Kernel,
    naive: Vec<f64>,
}

impl Case {
    fn new(kind: KernelKind, width: usize, filled: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(width as u64);
        let lowest = if kind.traits().is_non_negative { 0.0 } else { -0.7 };
        // The first column is common, even in wide data.
        let mut entry = |i: usize| {
            f64::from(i.is_multiple_of(width) || random.f64() < filled)
                * (2.0 * random.f64() + lowest)
        };
        let values: Vec<f64> = (0..ROWS * width).map(&mut entry).collect();
        let kernel =
            Kernel { kind, gamma: 1.0 / (1.0 + width as f64 * filled), coef0: 0.4, degree: 3 };
        let formula = |u: &[f64], v: &[f64]| {
            let sum = |term: fn(f64, f64) -> f64| -> f64 {
                u.iter().zip(v).map(|(&a, &b)| term(a, b)).sum()
            };
            let dot = sum(|a, b| a * b);
            match kind {
                KernelKind::Linear | KernelKind::Precomputed => dot,
                KernelKind::Polynomial => (kernel.gamma * dot + kernel.coef0).powi(3),
                KernelKind::Sigmoid => (kernel.gamma * dot + kernel.coef0).tanh(),
                KernelKind::Rbf => (-kernel.gamma * sum(|a, b| (a - b).powi(2))).exp(),
                KernelKind::Laplacian => (-kernel.gamma * sum(|a, b| (a - b).abs())).exp(),
                KernelKind::Chi2 => {
                    (-kernel.gamma * sum(|a, b| (a - b).powi(2) / (a + b).max(1e-300))).exp()
                }
                KernelKind::Intersection => sum(f64::min),
                KernelKind::Tanimoto => dot / (sum(|a, b| a * a + b * b) - dot),
            }
        };
        let naive = values
            .chunks(width)
            .flat_map(|u| values.chunks(width).map(|v| formula(u, v)))
            .collect();
        Self { features: Matrix::dense(ROWS, width, values).unwrap(), kernel, naive }
    }

    fn value(&self, a: Row, b: Row) -> f64 {
        self.naive[a.get() * ROWS + b.get()]
    }
}

impl KernelCallback for Case {
    fn samples(&self) -> usize {
        ROWS
    }

    fn block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>> {
        Ok(references
            .iter()
            .flat_map(|&r| samples.iter().map(move |&s| self.value(Row(r), Row(s))))
            .collect())
    }
}

/// How to hold K, and the event that shows it was held so.
#[derive(Clone, Copy, Debug)]
struct Holding {
    forced: &'static [(&'static str, bool)],
    cache_size: f64,
    event: &'static str,
    /// The rows in a class of the full matrix.
    class: usize,
}

const RECOMPUTED: Holding = Holding {
    forced: &[("linear_matrix", false), ("row_cache", false)],
    cache_size: 0.0,
    event: "in_recomputed",
    class: ROWS,
};
const CACHED: Holding = Holding {
    forced: &[("linear_matrix", false), ("row_cache", true), ("gathered_submatrix", true)],
    cache_size: 50.0,
    event: "reordered_rows",
    class: ROWS,
};
/// Room for a few rows, so that some are evicted and others find none.
const EVICTING: Holding = Holding { cache_size: 0.1, ..CACHED };
const FULL: Holding = Holding { event: "in_full", ..CACHED };
const FULL_PAIR: Holding = Holding { class: 310, ..FULL };
const LINEAR: Holding = Holding { forced: &[], event: "in_linear", ..RECOMPUTED };
const GIVEN: Holding = Holding { event: "in_given", ..LINEAR };

/// Takes products and submatrices while random samples are shrunk and restored, and checks each
/// against the error bound. Returns all that it computed.
fn exercise(
    case: &Case,
    matrix: &mut ProblemMatrix<'_>,
    mut order: Vec<Row>,
    context: Context<'_>,
) -> Result<Vec<f64>> {
    let (mut random, mut results, mut out) =
        (fastrand::Rng::with_seed(0), Vec::new(), Submatrix::default());
    let (roundoff, len) = (matrix.plan().shape.roundoff(matrix.precision()), order.len());
    let int16 = matrix.plan().shape.int16_roundoff.filter(|_| matrix.precision() == Precision::I16);
    let roundoff = roundoff + int16.unwrap_or(0.0);
    let scales: Vec<f64> = Row::all(ROWS).map(|row| matrix.error_scale(row)).collect();
    let bound = |a: Row, b: Row| roundoff * scales[a.get()] * scales[b.get()];
    let mut active = len;
    for round in 0..8 {
        // The same few rows come back, so that they are found in the cache.
        let vectors: Vec<Row> =
            random.choose_multiple(order.iter().copied().filter(|row| row.0 % 8 == 1), 50);
        let weights: Vec<f64> = vectors.iter().map(|_| random.f64() - 0.5).collect();
        for span in [0..active, active..len].into_iter().filter(|span| !span.is_empty()) {
            let mut sums = vec![0.0; len];
            matrix.add_product((&vectors, &weights), span.clone(), &mut sums, context)?;
            for (position, (&target, &sum)) in order.iter().zip(&sums).enumerate() {
                let terms = || vectors.iter().zip(&weights).filter(|_| span.contains(&position));
                let expected: f64 = terms().map(|(&row, w)| w * case.value(row, target)).sum();
                let allowed: f64 = terms().map(|(&row, w)| w.abs() * bound(row, target)).sum();
                assert!(
                    (sum - expected).abs() <= allowed,
                    "{sum} for {expected}, beyond {allowed}"
                );
            }
            results.extend(sums);
        }

        let set: Vec<Position> = random.choose_multiple(Position::all(active), 150);
        matrix.submatrix(&set, &mut out, context)?;
        let values: Vec<f64> = with_real!(matrix.precision(), T => out.values::<T>().iter().map(|v| v.wide()).collect());
        for (index, value) in values.iter().enumerate() {
            let [a, b] = [index / set.len(), index % set.len()].map(|slot| order[set[slot].get()]);
            // One value's error may be a few times the typical one that sums are bounded by.
            assert!(
                (value - case.value(a, b)).abs() <= 4.0 * bound(a, b),
                "{value} for {}",
                case.value(a, b)
            );
        }
        results.extend(values);

        if round % 4 == 3 {
            active = len;
            continue;
        }
        let stays: Vec<bool> = (0..active).map(|_| random.f64() < 0.8).collect();
        let kept = stays.iter().filter(|stays| **stays).count();
        let pairs = (0..kept).filter(|&at| !stays[at]).zip((kept..active).filter(|&at| stays[at]));
        let swaps: Vec<[Position; 2]> =
            pairs.inspect(|&(a, b)| order.swap(a, b)).map(|(a, b)| [a.into(), b.into()]).collect();
        matrix.swap(&swaps, kept..active, context)?;
        active = kept;
    }
    Ok(results)
}

/// Runs [`exercise`] on most of the rows, and returns its results and the events of the trace.
fn run(
    case: &Case,
    samples: Samples<'_>,
    holding: Holding,
    precision: Precision,
    simd: SimdLevel,
) -> (Vec<f64>, BTreeSet<&'static str>) {
    let experiment = Experiment::new(holding.forced.iter().copied()).unwrap();
    let execution =
        Execution { simd: Some(simd), experiment: Some(&experiment), ..Execution::default() };
    let results = execution.run(0.0, |context| {
        let ids = Vec::from_iter(SampleId::all(ROWS));
        let gram = Gram::new((case.kernel, Origin::Fixed), samples, &ids, context)?;
        KernelStore::open(&gram, holding.cache_size, context, |store| {
            if holding.event == FULL.event {
                let all = Vec::from_iter((0..ROWS).rev().map(Row::from));
                store.hold_full(
                    &Vec::from_iter(all.chunks(holding.class).map(Vec::from)),
                    precision,
                    context,
                )?;
            }
            let rows: Vec<Row> = Row::all(ROWS).filter(|row| row.0 % 50 != 0).collect();
            let mut matrix = ProblemMatrix::new(store, &rows);
            matrix.set_precision(precision);
            exercise(case, &mut matrix, rows, context)
        })
    });
    let events: BTreeSet<_> = experiment.trace().into_keys().collect();
    assert!(events.contains(holding.event), "{holding:?} in {precision:?} gave {events:?}");
    (results.unwrap(), events)
}

#[test]
fn computed_matrices_are_within_their_bounds_and_agree_to_the_bit() {
    let shapes = [(5, 1.0), (140, 1.0), (40, 0.3), (60, 0.05), (700, 0.01)];
    let computed = KernelKind::ALL.into_iter().filter(|kind| !kind.traits().is_given);
    let cases = Vec::from_iter(computed.flat_map(|kind| shapes.map(|shape| (kind, shape))));
    let check = |(kind, (width, filled))| {
        let (case, mut events) = (Case::new(kind, width, filled), BTreeSet::new());
        for simd in SimdLevel::with_every_shape() {
            let mut run = |holding, precision| {
                let (results, seen) = run(&case, (&case.features).into(), holding, precision, simd);
                events.extend(seen);
                results
            };
            let all = [CACHED, EVICTING, FULL, FULL_PAIR];
            let allows_int16 = case.kernel.is_psd() == Some(true)
                && kind.traits().is_of_dot_product()
                && width < 700;
            let precisions =
                [(Precision::F64, &all[..2]), (Precision::F32, &all), (Precision::I16, &all)];
            for &(precision, others) in &precisions[..2 + usize::from(allows_int16)] {
                let expected = run(RECOMPUTED, precision);
                for &holding in others {
                    assert!(
                        run(holding, precision) == expected,
                        "{kind:?} {width} {holding:?} {simd:?}"
                    );
                }
            }
            if kind == KernelKind::Linear {
                run(LINEAR, Precision::F64);
            }
        }
        events
    };
    let events: BTreeSet<_> = cases.into_par_iter().flat_map_iter(check).collect();
    let paths = [
        "gathered_rows",
        "inverted_index",
        "kept_panels",
        "mirrored_submatrix",
        "sparse_tile",
        "wide_panel",
    ];
    assert!(events.is_superset(&paths.into()), "{events:?}");
}

#[test]
fn given_matrices_are_within_their_bounds_and_agree_to_the_bit() {
    let case = Case::new(KernelKind::Precomputed, 7, 1.0);
    let matrix = Matrix::dense(ROWS, ROWS, &case.naive[..]).unwrap();
    for simd in SimdLevel::available() {
        let expected = run(&case, (&matrix).into(), GIVEN, Precision::F64, simd).0;
        for holding in [CACHED, EVICTING] {
            assert!(
                run(&case, Samples::Callback(&case), holding, Precision::F64, simd).0 == expected
            );
        }
    }
}

#[test]
fn a_product_by_symmetry_is_the_plain_one() {
    let case = Case::new(KernelKind::Rbf, 5, 1.0);
    let (ids, rows) = (Vec::from_iter(SampleId::all(ROWS)), Vec::from_iter(Row::all(ROWS)));
    let weights: Vec<f64> = rows.iter().map(|row| f64::from(row.0).sin()).collect();
    let experiment = Experiment::default();
    let sums =
        Execution { experiment: Some(&experiment), ..Execution::default() }.run(0.0, |context| {
            let gram =
                Gram::new((case.kernel, Origin::Fixed), (&case.features).into(), &ids, context)?;
            KernelStore::open(&gram, 0.0, context, |store| {
                let terms = [(&rows[..450], &weights[..450]), (&rows[450..], &weights[450..])];
                ProblemMatrix::new(store, &rows).product(
                    Precision::F64,
                    terms,
                    &rows[450..],
                    context,
                )
            })
        });
    assert!(experiment.trace().contains_key("symmetric_product"));
    for (&target, sum) in rows.iter().zip(sums.unwrap()) {
        let expected: f64 =
            rows.iter().zip(&weights).map(|(&row, w)| w * case.value(row, target)).sum();
        assert!((sum - expected).abs() < 1e-12);
    }
}
