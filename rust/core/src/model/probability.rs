//! From decision values to probabilities.

use super::{Purpose, Rules, pair_index, pairs};
use crate::error::{Error, Result};

pub(crate) const DENSITY_MARKS: usize = 10;
/// LIBSVM's floor on a pair's probability.
const LEAST_PROBABILITY: f64 = 1e-7;

/// The probability 1 / (1 + exp(a f + b)) of a pair's earlier class, or of an output's own, at decision value f.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    /// The slope, LIBSVM's `probA`. Training never makes it positive.
    pub a: f64,
    /// The offset, LIBSVM's `probB`.
    pub b: f64,
}

/// A model's account of its own uncertainty.
#[derive(Clone, Debug, PartialEq)]
pub enum Calibration {
    /// Classification: Platt's sigmoid for each decision function.
    Sigmoids(Vec<Sigmoid>),
    /// Regression: the scale of a Laplace distribution of held-out residuals.
    NoiseScale(f64),
    /// The same for each of several targets.
    NoiseScales(Vec<f64>),
    /// Novelty detection: increasing decision values, each worth a tenth of inlier probability.
    DensityMarks([f64; DENSITY_MARKS]),
}

impl Calibration {
    /// The calibration that has these [`values`](Self::values), in a model of this purpose.
    pub fn from_values(values: &[f64], purpose: &Purpose) -> Result<Self> {
        let calibration = match (purpose, values.as_chunks()) {
            (
                Purpose::Classify { .. } | Purpose::OneVsRest { .. } | Purpose::Multilabel,
                (all, []),
            ) => Some(Self::Sigmoids(all.iter().map(|&[a, b]| Sigmoid { a, b }).collect())),
            (Purpose::Regress, ([], &[scale])) => Some(Self::NoiseScale(scale)),
            (Purpose::MultiRegress, _) => Some(Self::NoiseScales(values.to_vec())),
            (Purpose::DetectNovelty, _) => values.try_into().ok().map(Self::DensityMarks),
            _ => None,
        };
        calibration.ok_or_else(|| {
            Error::InvalidModel("the calibration has the wrong number of values".into())
        })
    }

    /// Its numbers: each sigmoid's a and b in turn, the scales, or the marks.
    pub fn values(&self) -> Vec<f64> {
        match self {
            Self::Sigmoids(all) => all.iter().flat_map(|sigmoid| [sigmoid.a, sigmoid.b]).collect(),
            Self::NoiseScale(scale) => vec![*scale],
            Self::NoiseScales(scales) => scales.clone(),
            Self::DensityMarks(marks) => marks.to_vec(),
        }
    }
}

impl Sigmoid {
    pub(crate) fn probability(&self, value: f64) -> f64 {
        let probability = 1.0 / (1.0 + (self.a * value + self.b).exp());
        probability.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    }
}

/// Each output's own probability; if they are of exclusive classes, scaled to a sum of 1.
pub(super) fn by_output(
    sigmoids: &[Sigmoid],
    values: &[f64],
    are_exclusive: bool,
    out: &mut [f64],
) {
    for ((out, sigmoid), &value) in out.iter_mut().zip(sigmoids).zip(values) {
        *out = sigmoid.probability(value);
    }
    if are_exclusive {
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|probability| *probability /= total);
    }
}

pub(super) fn inlier_probability(marks: &[f64], value: f64) -> f64 {
    let passed = marks.iter().filter(|&&mark| mark <= value).count();
    (passed as f64 / marks.len() as f64).clamp(0.001, 0.999)
}

/// Class probabilities from the pairs' decision values, by the second method of Wu, Lin and Weng
/// (2004): minimise the sum of (r_ji p_i - r_ij p_j)^2 with sum(p) = 1. Only `live` classes get any,
/// and the iteration visits them in that order.
pub(super) fn couple(
    sigmoids: &[Sigmoid],
    values: &[f64],
    live: &[usize],
    rules: Rules,
    out: &mut [f64],
) {
    let (classes, size) = (out.len(), live.len());
    let mut q = vec![0.0; size * size];
    let mut p = vec![1.0 / size as f64; size];
    for (i, j) in pairs(size) {
        let pair = pair_index(live[i], live[j], classes);
        let wins = sigmoids[pair].probability(values[pair]);
        let wins = if live[i] < live[j] { wins } else { 1.0 - wins };
        if size == 2 && rules != Rules::ScikitLearn {
            p = vec![wins, 1.0 - wins];
        }
        q[i * size + i] += (1.0 - wins) * (1.0 - wins);
        q[j * size + j] += wins * wins;
        q[i * size + j] = -wins * (1.0 - wins);
        q[j * size + i] = q[i * size + j];
    }
    // Coordinate descent to Qp = constant, with LIBSVM's stopping rule so that its models agree.
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for _ in 0..size.max(100) {
        let mut qp: Vec<f64> = q.chunks(size).map(|row| dot(row, &p)).collect();
        let mut level = dot(&p, &qp);
        if qp.iter().all(|value| (value - level).abs() < 0.005 / size as f64) {
            break;
        }
        for (class, row) in q.chunks(size).enumerate() {
            let step = (level - qp[class]) / row[class];
            let shrink = 1.0 / (1.0 + step);
            level = (level + step * (step * row[class] + 2.0 * qp[class])) * shrink * shrink;
            p[class] += step;
            for ((p, qp), entry) in p.iter_mut().zip(&mut qp).zip(row) {
                *p *= shrink;
                *qp = (*qp + step * entry) * shrink;
            }
        }
    }
    live.iter().zip(p).for_each(|(&class, probability)| out[class] = probability);
}
