//! Bounds on the errors of quick decision values, which tell whose sign is sure.

use super::DecisionFunctions;
use crate::data::Row;
use crate::error::Result;
use crate::kernel::Gram;
use crate::runtime::{Context, Precision};

/// With no more float32 error than this, too few labels are unsure to repay a finer bound.
const SMALL_ERROR: f64 = 0.01;
/// With more error than these in float32 and in 16-bit integers, too many would be computed again.
const MOST_FLOAT32_ERROR: f64 = 0.1;
const MOST_INT16_ERROR: f64 = 0.4;
/// The bound of 16-bit integers may cost about as much as twice so many samples in float64.
const GROUP_BUDGET: usize = 384;

/// A decision value errs by at most the dot product of its function's factors with its sample's.
///
/// A function has the sum of |coefficient| x error scale, |w| and |w - w'|. A sample has its float32
/// error, and how far rounding to integers moves it in feature space, and its norm there.
pub(super) type ErrorFactors = [f64; 3];

pub(super) struct SignBounds {
    /// The precisions to try before float64, from the coarsest.
    pub precisions: Vec<Precision>,
    pub factors: Vec<ErrorFactors>,
}

impl SignBounds {
    pub fn new(
        gram: &Gram<'_>,
        (functions, intercepts): (&DecisionFunctions, &[f64]),
        is_int16: bool,
        context: Context<'_>,
    ) -> Result<Self> {
        let (shape, rows) = (gram.shape, gram.rows().filter(|_| gram.shape.fits_float32));
        let Some(rows) = rows.filter(|rows| rows.len > 0) else {
            return Ok(Self { precisions: Vec::new(), factors: Vec::new() });
        };
        let roundoff = shape.roundoff(Precision::F32);
        let terms: usize = functions.iter().map(<[_]>::len).sum();
        let group_size = is_int16.then_some(GROUP_BUDGET * rows.len / terms.max(1));
        let measure = |(): &mut (), terms: &&[(u32, f64)]| {
            let terms = Vec::from_iter(terms.iter().map(|&(vector, b)| (Row(vector), b)));
            let l1: f64 = terms.iter().map(|&(row, b)| b.abs() * gram.error_scale(row)).sum();
            let is_small = roundoff * l1 <= SMALL_ERROR;
            let share = if is_small { 1.0 } else { gram.rbf_error_share(&terms, context)? };
            let [w, w_error] = group_size
                .map_or(Ok([0.0; 2]), |size| gram.rounding_norms(&terms, size, context))?;
            Ok([l1 * share, w, w_error])
        };
        let factors = context.map(&Vec::from_iter(functions.iter()), || (), measure)?;
        let is_below = |limit: f64, sample: ErrorFactors| {
            let mut all = factors.iter().zip(intercepts);
            all.all(|(own, intercept)| error(own, &sample) < limit * (1.0 + intercept.abs()))
        };
        let suits_float32 = is_below(MOST_FLOAT32_ERROR, [roundoff, 0.0, 0.0]);
        let suits_int16 = is_int16 && suits_float32 && {
            let typical = |sum: [f64; 2], row| {
                let own = rows.displacement_and_norm(row);
                [0, 1].map(|i| sum[i] + own[i] / rows.len as f64)
            };
            let [displacement, norm] = (0..rows.len as u32).map(Row).fold([0.0; 2], typical);
            // A linear model's rows are its weights, which say nothing of the samples' size.
            shape.is_linear || is_below(MOST_INT16_ERROR, [roundoff, displacement, norm])
        };
        let suited = [(Precision::I16, suits_int16), (Precision::F32, suits_float32)];
        let precisions = suited.into_iter().filter_map(|(it, suits)| suits.then_some(it)).collect();
        Ok(Self { precisions, factors })
    }
}

pub(super) fn error(function: &ErrorFactors, sample: &ErrorFactors) -> f64 {
    function[0] * sample[0] + function[1] * sample[1] + function[2] * sample[2]
}
