//! How far rounding the samples to 16-bit integers moves a decision function.
//!
//! Let w be the sum of b phi(v) over the support vectors, and let a prime mark what is rounded. By
//! Cauchy-Schwarz in feature space,
//!
//! ```text
//! |w.phi(u) - w'.phi(u')|  <=  |w| |phi(u) - phi(u')|  +  |w - w'| |phi(u')|
//! ```
//!
//! Both |w| and |w - w'| are at most their sums over groups of the vectors. Within a group of m they
//! are computed outright, so errors that cancel there make the bound about sqrt(m) times tighter.

use bytemuck::cast_slice;

use super::Gram;
use crate::data::Row;
use crate::error::Result;
use crate::kernel::{
    BATCH, Batch, EncodedRow, EncodedRows, Int16Pair, Panel, TileShape, TileSpace,
};
use crate::runtime::{Context, Precision, Strategy, add_dots};

/// Groups are a multiple of this size. Smaller ones would cost more than they save, as would ones
/// above the largest (`sst2-labels`).
const GROUP_UNIT: usize = BATCH / 2;
const LARGEST_GROUP: usize = 16 * GROUP_UNIT;

impl Gram<'_> {
    /// Bounds on |w| and |w - w'| for these terms, from groups of about `group_size`.
    pub fn rounding_norms(
        &self,
        terms: &[(Row, f64)],
        group_size: usize,
        context: Context<'_>,
    ) -> Result<[f64; 2]> {
        let Some(rows) = self.rows() else { return Ok([0.0; 2]) };
        let add = |sums: [f64; 2], part: [f64; 2]| [sums[0] + part[0], sums[1] + part[1]];
        let pays = group_size.min(terms.len()) >= GROUP_UNIT;
        if terms.is_empty() || !context.choose(Strategy::GroupedErrorBound, pays) {
            let each = terms.iter().map(|&(row, b)| {
                let [displacement, norm] = rows.displacement_and_norm(row);
                [b.abs() * norm, b.abs() * displacement]
            });
            return Ok(each.fold([0.0; 2], add));
        }
        // Dealt in turn, so that each group has both signs.
        let size = group_size.clamp(1, LARGEST_GROUP).next_multiple_of(GROUP_UNIT);
        let groups = terms.len().div_ceil(size);
        let measure = |space: &mut TileSpace<f64>, &group: &usize| {
            let members = Vec::from_iter(terms.iter().copied().skip(group).step_by(groups));
            self.group_norms(rows, &members, space, context)
        };
        let parts = context.map(&Vec::from_iter(0..groups), TileSpace::default, measure)?;
        Ok(parts.into_iter().fold([0.0; 2], add))
    }

    fn group_norms(
        &self,
        rows: &EncodedRows,
        terms: &[(Row, f64)],
        space: &mut TileSpace<f64>,
        context: Context<'_>,
    ) -> Result<[f64; 2]> {
        let (encoder, kernel) = (&rows.encoder, &rows.encoder.encoding.kernel);
        let rounded = Vec::from_iter(terms.iter().map(|term| rows.operand::<Int16Pair>(term.0)));
        let values_of = |row: &EncodedRow<'_>| {
            let integers: &[i16] = cast_slice(row.pairs);
            let value = |column: usize| f64::from(integers[column]) * f64::from(row.step);
            Vec::from_iter(row.entries().map(|(column, _)| value(column)))
        };
        let values = Vec::from_iter(rounded.iter().map(values_of));
        // Each vector and then its rounded twin, with the weights that give w and those for w - w'.
        let (mut samples, mut weights) = (Vec::new(), [Vec::new(), Vec::new()]);
        for ((&(row, b), twin), values) in terms.iter().zip(rounded).zip(&values) {
            samples.extend([rows.row(row), EncodedRow { values, ..twin }]);
            weights[0].extend([b, 0.0]);
            weights[1].extend([b, -b]);
        }
        let (columns, shape) = (encoder.tile_columns(), TileShape::choose(&self.shape, context));
        let pack =
            |part: &[EncodedRow<'_>]| Batch::<f64>::new(part.iter().copied(), columns, shape);
        let batches = Vec::from_iter(samples.chunks(BATCH).map(pack));
        let (shape, mut squares) = (shape.with_lanes(0), [0.0; 2]);
        let (mut panel, lanes) =
            (Panel::new(columns, shape, context.simd), shape.lanes::<f64>(context.simd));
        for (first, part) in (0..).step_by(lanes).zip(samples.chunks(lanes)) {
            panel.load(part.iter().copied());
            // By symmetry, the samples before this panel's count twice and those after it not at all.
            let end = first + part.len();
            let add = |batch: usize, values: &[f64]| {
                for (square, weights) in squares.iter_mut().zip(&weights) {
                    let mut sums = [0.0; BATCH];
                    add_dots(
                        &mut sums,
                        values.chunks(panel.lanes),
                        &weights[first..end],
                        context.simd,
                    );
                    for (index, sum) in (batch * BATCH..end).zip(sums) {
                        *square += if index < first { 2.0 } else { 1.0 } * weights[index] * sum;
                    }
                }
            };
            panel.for_each_batch(&batches[..end.div_ceil(BATCH)], kernel, space, context, add)?;
        }
        let weighted_l1: f64 = terms.iter().map(|&(row, b)| b.abs() * rows.error_scale(row)).sum();
        let roundoff = 16.0 * self.shape.roundoff(Precision::F64) * weighted_l1.powi(2);
        Ok(squares.map(|square| (square.max(0.0) + roundoff).sqrt()))
    }
}

#[cfg(test)]
mod tests {
    use crate::data::{Index, Matrix, Row, SampleId};
    use crate::kernel::{Gram, Int16Pair, Kernel, KernelKind, Origin};
    use crate::runtime::{Execution, Precision};

    /// Copies of a few rows, whose errors add up, among rows whose errors cancel.
    #[test]
    fn every_sum_is_within_the_bound_and_groups_tighten_it() {
        let (count, width, mut random) = (400, 75, fastrand::Rng::with_seed(0));
        let mut values: Vec<f64> = (0..count * width).map(|_| random.f64() - 0.3).collect();
        (3 * width..100 * width).for_each(|at| values[at] = values[at % (3 * width)]);
        let matrix = Matrix::dense(count, width, &values[..]).unwrap();
        let (ids, all) = (Vec::from_iter(SampleId::all(count)), Vec::from_iter(Row::all(count)));
        let weights =
            Vec::from_iter((0..count).map(|i| if i < 100 { 1.0 } else { random.f64() - 0.7 }));
        let terms: Vec<_> = all.iter().copied().zip(weights.iter().copied()).collect();
        for kind in [KernelKind::Rbf, KernelKind::Polynomial, KernelKind::Linear] {
            let kernel = Kernel { kind, gamma: 0.1, coef0: 0.5, degree: 3 };
            let check = Execution::default().run(0.0, |context| {
                let gram = Gram::new((kernel, Origin::Fixed), (&matrix).into(), &ids, context)?;
                let (mut exact, mut rounded) = (vec![0.0; count], vec![0.0; count]);
                gram.add_product::<f64>((&all, &weights), all[..].into(), &mut exact, context)?;
                gram.add_product::<Int16Pair>(
                    (&all, &weights),
                    all[..].into(),
                    &mut rounded,
                    context,
                )?;
                let l1: f64 = terms.iter().map(|&(row, b)| b.abs() * gram.error_scale(row)).sum();
                let norms =
                    [1, 48, 500].map(|size| gram.rounding_norms(&terms, size, context).unwrap());
                let [single, grouped, whole] = norms.map(|[_, w_error]| w_error);
                assert!(whole < grouped && grouped < single && 2.0 * whole < single, "{norms:?}");
                let w_squared: f64 = exact.iter().zip(&weights).map(|(sum, b)| sum * b).sum();
                let mut closest = 0.0;
                for ((&row, exact), rounded) in all.iter().zip(exact).zip(rounded) {
                    let [displacement, norm] = gram.rows().unwrap().displacement_and_norm(row);
                    let float = gram.shape.roundoff(Precision::F32) * gram.error_scale(row) * l1;
                    for [w, w_error] in norms {
                        let bound = float + displacement * w + norm * w_error;
                        assert!(w * w >= w_squared && (exact - rounded).abs() <= bound);
                        closest = f64::max(closest, (exact - rounded).abs() / bound);
                    }
                }
                assert!(closest > 0.02, "{kind:?}: the bound is {closest} too loose to be tested");
                Ok(())
            });
            check.unwrap();
        }
    }
}
