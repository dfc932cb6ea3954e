//! The samples of one decision function, with their targets and weights.

use typed_index_collections::TiVec;

use crate::data::{Member, Row};
use crate::model::Scope;
use crate::solver::ToleranceScale;

#[derive(Clone)]
pub(crate) struct Subproblem {
    /// In increasing order.
    pub rows: TiVec<Member, Row>,
    /// In classification, +1 for the scope's first or only class and -1 for the others.
    pub targets: TiVec<Member, f64>,
    /// Zero leaves a sample out, while its decision value is still computed.
    pub weights: TiVec<Member, f64>,
}

impl Subproblem {
    /// The samples in `scope`. `classes` has each class's rows in order, or else all the rows.
    pub fn new(
        scope: Scope,
        classes: &[Vec<Row>],
        target: impl Fn(Row) -> f64,
        weight: impl Fn(Row) -> f64,
    ) -> Self {
        let mut samples: Vec<(Row, f64)> = match scope {
            Scope::All | Scope::Output(_) => {
                classes.iter().flatten().map(|&row| (row, target(row))).collect()
            }
            Scope::Pair(first, second) => {
                let side =
                    |class: usize, sign: f64| classes[class].iter().map(move |&row| (row, sign));
                side(first, 1.0).chain(side(second, -1.0)).collect()
            }
        };
        samples.sort_by_key(|sample| sample.0);
        let weights = samples.iter().map(|sample| weight(sample.0)).collect();
        let (rows, targets) = samples.into_iter().unzip();
        Self { rows, targets, weights }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The same with these members held out.
    pub fn without(&self, members: &[Member]) -> Self {
        let mut rest = self.clone();
        members.iter().for_each(|&member| rest.weights[member] = 0.0);
        rest
    }

    /// Multiplies the weights by a factor for the negative class and one for the positive.
    pub fn weigh_sides(&mut self, factors: [f64; 2]) {
        for (weight, &target) in self.weights.iter_mut().zip(&self.targets) {
            *weight *= factors[usize::from(target > 0.0)];
        }
    }

    /// Only these members, which are in order.
    pub fn subset(&self, members: &[Member]) -> Self {
        let pick =
            |values: &TiVec<Member, f64>| members.iter().map(|&member| values[member]).collect();
        let rows = members.iter().map(|&member| self.rows[member]).collect();
        Self { rows, targets: pick(&self.targets), weights: pick(&self.weights) }
    }

    /// In classification, the total weight of the positive class and of the negative one.
    pub fn class_weights(&self) -> [f64; 2] {
        let mut totals = [0.0; 2];
        for (&target, weight) in self.targets.iter().zip(&self.weights) {
            totals[usize::from(target < 0.0)] += weight;
        }
        totals
    }

    /// The weighted mean of the targets, or 0 if none has weight.
    pub fn mean_target(&self) -> f64 {
        let total = self.weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.targets.iter().zip(&self.weights).map(|(target, weight)| weight / total * target).sum()
    }

    /// The range of the middle 80% of the targets, which an outlier cannot inflate.
    pub fn target_range(&self) -> ToleranceScale {
        let weighted = self.targets.iter().zip(&self.weights).filter(|(_, w)| **w > 0.0);
        let mut targets: Vec<f64> = weighted.map(|(y, _)| *y).collect();
        let Some(last) = targets.len().checked_sub(1) else { return ToleranceScale::Fixed(1.0) };
        let mut range = |trim: usize| {
            let low = *targets.select_nth_unstable_by(trim, f64::total_cmp).1;
            *targets.select_nth_unstable_by(last - trim, f64::total_cmp).1 - low
        };
        let (whole, middle) = (range(0), range(last.div_ceil(10).min(last / 2)));
        ToleranceScale::positive_or_one(if middle > 0.0 { middle.max(1e-6 * whole) } else { whole })
    }
}
