//! How large the rounding error of Kb may be.
//!
//! K_ij errs by about roundoff x s_i x s_j, where s is a sample's error scale. So entry i of Kb errs
//! by at most roundoff x s_i x sum |b_j| s_j, and probably by far less, as the terms' errors cancel.

use crate::plan::Plan;
use crate::runtime::Precision;

/// The likely error of a dot product in 16-bit integers, over the two norms.
const INT16_ROUNDOFF: f64 = 1e-5;

/// Running norms of the coefficients b, each weighted by its sample's error scale s.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CoefNorms {
    pub support_vectors: usize,
    /// The sums of |b|, of |b| s, and of (b s)^2.
    l1: f64,
    pub weighted_l1: f64,
    weighted_squares: f64,
    /// The sum of |change of b| s since Kb was last zero.
    path_length: f64,
    /// The roundoff of a kernel value, in epsilons.
    epsilons: f64,
    /// See [`DataShape::int16_roundoff`](crate::kernel::DataShape::int16_roundoff).
    int16_roundoff: f64,
}

impl CoefNorms {
    /// Those of b = 0.
    pub fn new(plan: &Plan) -> Self {
        Self {
            epsilons: plan.shape.roundoff(Precision::F64) / f64::EPSILON,
            int16_roundoff: plan.shape.int16_roundoff.unwrap_or(0.0),
            ..Self::default()
        }
    }

    /// Takes in a change of one coefficient.
    pub fn record(&mut self, old: f64, new: f64, error_scale: f64) {
        self.support_vectors =
            self.support_vectors + usize::from(new != 0.0) - usize::from(old != 0.0);
        self.l1 += new.abs() - old.abs();
        self.weighted_l1 += (new.abs() - old.abs()) * error_scale;
        self.weighted_squares += (new * error_scale).powi(2) - (old * error_scale).powi(2);
        self.path_length += (new - old).abs() * error_scale;
    }

    /// The same for coefficients multiplied by `factor`, which is positive.
    pub fn multiply(&mut self, factor: f64) {
        for sum in [&mut self.l1, &mut self.weighted_l1, &mut self.path_length] {
            *sum *= factor;
        }
        self.weighted_squares *= factor * factor;
    }

    /// The support vectors' typical error scale: about their norm in feature space.
    pub fn radius(&self) -> f64 {
        if self.l1 > 0.0 { self.weighted_l1.max(0.0) / self.l1 } else { 0.0 }
    }

    /// The likely error of a typical support vector's Kb, where the terms' errors are independent.
    pub fn error_estimate(&self, precision: Precision) -> f64 {
        self.error_estimate_at(self.radius(), precision)
    }

    /// The same for a sample of a given error scale.
    pub fn error_estimate_at(&self, error_scale: f64, precision: Precision) -> f64 {
        let roundoff = match precision {
            Precision::I16 => INT16_ROUNDOFF,
            _ => self.epsilons * precision.epsilon() / 4.0,
        };
        roundoff * error_scale * self.weighted_squares.max(0.0).sqrt()
    }

    /// The largest error of a sample's Kb, for each unit of its error scale.
    pub fn error_bound(&self, precision: Precision) -> f64 {
        // Float32 kernel values err the same way each time, so moves that cancel leave no error.
        // In float64 the sums' own rounding is as large, and it never cancels.
        let size = if precision == Precision::F64 { self.path_length } else { self.weighted_l1 };
        let rounding = if precision == Precision::I16 { self.int16_roundoff } else { 0.0 };
        (self.epsilons * precision.epsilon() + rounding) * size
    }
}
