//! A bound on the float32 error of a weighted sum, for an RBF kernel whose values are mostly near 0.
//!
//! Such a value errs in proportion to itself: by roundoff K (s(u)² + s(v)²) / 2, for error scales
//! s. That is at most roundoff s(u) s(v) K sqrt(1 - ln K / 2), since samples whose norms differ are
//! far apart; and this concave function of K lies below its tangent. With w = |weight| s, the sum
//! over v of w K(u, v) is at most sqrt(w'Kw) by Cauchy-Schwarz, whatever u is.

use super::{Gram, Terms, probe};
use crate::data::Row;
use crate::error::Result;
use crate::runtime::{Context, Strategy};

/// The tangent at K = 0.03, raised for the rounding of the bound itself.
const SLOPE: f64 = 1.55;
const INTERCEPT: f64 = 0.005;
/// The bound is taken over groups of at most so many vectors, whose pairs are few to compute.
const LARGEST_GROUP: usize = 1024;
/// With fewer vectors, or a greater mean value, it would gain too little (`covtype-100k`).
const LEAST_VECTORS: usize = 1024;
const MOST_MEAN: f64 = 0.2;

impl Gram<'_> {
    /// Any sample's sum over these terms errs by at most roundoff x its error scale x this share of
    /// the sum of |weight| x error scale. It is 1 unless the kernel is local.
    pub fn rbf_error_share(&self, terms: &[(Row, f64)], context: Context<'_>) -> Result<f64> {
        if !(self.shape.is_gaussian && self.shape.fits_float32) || terms.len() < LEAST_VECTORS {
            return Ok(1.0);
        }
        let probed: Vec<Row> = probe(terms).map(|term| term.0).collect();
        let size = probed.len() as f64;
        let off_diagonal = self.squared_norm((&probed, &vec![1.0; probed.len()]), context)? - size;
        if !context.choose(Strategy::RbfErrorBound, off_diagonal <= MOST_MEAN * size * size) {
            return Ok(1.0);
        }
        // Dealt in turn, so that each group is spread as widely as the whole.
        let groups = terms.len().div_ceil(LARGEST_GROUP).max(16);
        let parts = context.map(
            &Vec::from_iter(0..groups),
            || (),
            |(), &group| {
                let members = terms.iter().skip(group).step_by(groups);
                let (vectors, weights): (Vec<Row>, Vec<f64>) = members
                    .map(|&(vector, weight)| (vector, weight.abs() * self.error_scale(vector)))
                    .unzip();
                let squared_norm =
                    self.squared_norm((&vectors, &weights), context.for_work(0.0))?;
                Ok((squared_norm.sqrt(), weights.iter().sum::<f64>()))
            },
        )?;
        let (near, all) =
            parts.iter().fold((0.0, 0.0), |sums, part| (sums.0 + part.0, sums.1 + part.1));
        Ok((SLOPE * near / all + INTERCEPT).min(1.0))
    }

    /// w'Kw, from float32 values.
    fn squared_norm(&self, (vectors, weights): Terms<'_>, context: Context<'_>) -> Result<f64> {
        let mut sums = vec![0.0; vectors.len()];
        self.add_symmetric_product::<f32>((vectors, weights), &mut sums, context)?;
        Ok(sums.iter().zip(weights).map(|(sum, weight)| sum * weight).sum())
    }
}

#[cfg(test)]
mod tests {
    use crate::data::{Index, Matrix, Row, SampleId, Samples};
    use crate::kernel::{Gram, Kernel, KernelKind, Origin};
    use crate::runtime::{Execution, Precision};

    /// A tight cluster, where the bound is nearest to being reached, among scattered samples.
    #[test]
    fn the_share_bounds_every_samples_terms_and_their_rounding() {
        let (count, mut random) = (2000, fastrand::Rng::with_seed(0));
        let spread = |index: usize| if index < 900 { 0.01 } else { 4.0 };
        let values: Vec<f64> =
            (0..3 * count).map(|i| 2.0 + spread(i) * (random.f64() - 0.3)).collect();
        let matrix = Matrix::dense(count, 3, &values[..]).unwrap();
        let (ids, all) = (Vec::from_iter(SampleId::all(count)), Vec::from_iter(Row::all(count)));
        let weights: Vec<f64> = all.iter().map(|_| 100.0 * random.f64()).collect();
        let terms: Vec<_> = all.iter().copied().zip(weights.iter().copied()).collect();
        let kernel = Kernel { kind: KernelKind::Rbf, gamma: 6.0, coef0: 0.0, degree: 0 };
        let check = Execution::default().run(0.0, |context| {
            let gram = Gram::new((kernel, Origin::Fixed), Samples::Matrix(&matrix), &ids, context)?;
            let share = gram.rbf_error_share(&terms, context)?;
            assert!(share < 0.4, "{share}");
            let weighted_l1: f64 =
                terms.iter().map(|&(row, weight)| weight * gram.error_scale(row)).sum();
            let mut rounded = vec![0.0; count];
            gram.add_product::<f32>((&all, &weights), all[..].into(), &mut rounded, context)?;
            for ((u, &row), rounded) in values.chunks(3).zip(&all).zip(rounded) {
                let (own, mut exact, mut errors) = (gram.error_scale(row), 0.0, 0.0);
                for (v, &(other, weight)) in values.chunks(3).zip(&terms) {
                    let distance: f64 = u.iter().zip(v).map(|(a, b)| (a - b).powi(2)).sum();
                    let term = weight * (-kernel.gamma * distance).exp();
                    exact += term;
                    errors += term * (own.powi(2) + gram.error_scale(other).powi(2)) / 2.0;
                }
                assert!(errors <= own * share * weighted_l1);
                assert!((rounded - exact).abs() <= gram.shape.roundoff(Precision::F32) * errors);
            }
            Ok(())
        });
        check.unwrap();
    }
}
