//! What Newton's method asks of the samples. Replies add up, so the samples may be in one process or
//! spread over a cluster.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::line_search::Kink;
use super::smoothed::Sums;
use crate::error::Result;
use crate::runtime::add_scaled;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    /// Works from now on with one row in every `stride`, at so many times its cost. Gives the sum of
    /// cost |x|^2 over a few rows, their number, the sum of |multiplier|, and the number of non-zeros.
    Sample { stride: usize },
    /// Gives the loss, the samples' gap and sum(beta x) over all rows.
    Evaluate { weights: Cow<'a, [f64]>, width: f64 },
    /// Gives the upper triangle of sum(cost x x') over the free rows.
    Gram,
    /// Gives that matrix's diagonal, and prepares for products with it.
    Diagonal,
    /// Prepares for products with these columns and rows of it.
    Restrict { columns: Cow<'a, [u32]> },
    /// Gives such a product.
    Multiply { vector: Cow<'a, [f64]>, is_restricted: bool },
    /// Gives the kinks along a direction, for step lengths up to `reach`. Rows further from a
    /// kink than `shrink_factor` times the step may be left out until the next `Evaluate`.
    Project { direction: Cow<'a, [f64]>, reach: f64, shrink_factor: Option<f64> },
    /// Moves along it. Gives the change in loss, the samples' gap, and what the quadratic model
    /// misses of the change in sum(beta x).
    Step { length: f64 },
    /// Sets each multiplier to its beta, and a new width. Gives the gap and the change in sum(beta x).
    UpdateMultipliers { width: f64 },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply<'a> {
    pub vector: Cow<'a, [f64]>,
    pub loss: f64,
    pub gap: f64,
    /// See [`Schedule::is_due`](super::Schedule::is_due).
    pub proximal_term: f64,
    pub kinks: Vec<Kink>,
    /// A longer step would be likely to carry shrunk rows past their kinks.
    pub longest_step: f64,
    /// Whether the steps so far may have done that.
    pub is_stale: bool,
}

impl<'a> Reply<'a> {
    pub fn of(vector: impl Into<Cow<'a, [f64]>>) -> Self {
        let (vector, kinks) = (vector.into(), Vec::new());
        Self {
            vector,
            loss: 0.0,
            gap: 0.0,
            proximal_term: 0.0,
            kinks,
            longest_step: f64::INFINITY,
            is_stale: false,
        }
    }

    /// The reply for the rows of both.
    pub fn merge(mut self, other: Self) -> Self {
        add_scaled(self.vector.to_mut(), 1.0, &other.vector);
        self.kinks.extend(other.kinks);
        Self {
            loss: self.loss + other.loss,
            gap: self.gap + other.gap,
            proximal_term: self.proximal_term + other.proximal_term,
            longest_step: self.longest_step.min(other.longest_step),
            is_stale: self.is_stale || other.is_stale,
            ..self
        }
    }

    /// From a vector, and each task's sums.
    pub(super) fn with_sums((vector, sums): (Vec<f64>, Vec<Sums>)) -> Self {
        let total = |part: fn(&Sums) -> f64| sums.iter().map(part).sum();
        let (loss, gap, proximal_term) =
            (total(|it| it.loss), total(|it| it.gap), total(|it| it.proximal_term));
        Self { loss, gap, proximal_term, ..Self::of(vector) }
    }
}

pub(in crate::linear) trait Rows {
    fn ask(&mut self, request: Request<'_>) -> Result<Reply<'_>>;
}
