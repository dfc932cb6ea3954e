//! K over the samples of one problem, in the solver's order. It is all that the solver sees of
//! kernels and of storage.

use std::ops::Range;

use typed_index_collections::TiVec;

use super::{KernelMatrix, KernelStore, Submatrix};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Source, Terms, with_element};
use crate::plan::{Plan, Storage};
use crate::runtime::{Context, Precision, Strategy};

/// Once one row in so many is computed, all of K is computed if more than the share below of the
/// samples look like support vectors (`imdb`).
const FORECAST_AFTER: usize = 16;
const FULL_SUPPORT_SHARE: f64 = 2.0 / 3.0;

pub(crate) struct ProblemMatrix<'a> {
    store: &'a KernelStore<'a>,
    order: TiVec<Position, Row>,
    precision: Precision,
    /// Made by its first use in a precision, and kept from one solve to the next.
    held: Option<(Storage, Box<dyn KernelMatrix + 'a>)>,
    has_forecast: bool,
}

impl<'a> ProblemMatrix<'a> {
    /// At first, position p has row `rows[p]`.
    pub fn new(store: &'a KernelStore<'a>, rows: &[Row]) -> Self {
        Self {
            store,
            order: rows.to_vec().into(),
            precision: Precision::F64,
            held: None,
            has_forecast: false,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.store.plan
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn set_precision(&mut self, precision: Precision) {
        self.held.take_if(|_| precision != self.precision);
        self.precision = precision;
    }

    /// Runs `work` on the matrix that the store now has for this precision.
    fn with_matrix(
        &mut self,
        context: Context<'_>,
        work: impl FnOnce(&mut dyn KernelMatrix, &super::Order) -> Result<()>,
    ) -> Result<()> {
        let storage = self.store.storage(self.precision);
        let held = match self.held.take().filter(|held| held.0 == storage) {
            Some(held) => held,
            None => (storage, self.store.matrix(self.precision, &self.order.raw, context)?),
        };
        work(&mut *self.held.insert(held).1, &self.order)
    }

    /// K for the samples at these positions.
    pub fn submatrix(
        &mut self,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        out.resize(set.len(), self.precision)?;
        self.with_matrix(context, |matrix, order| matrix.submatrix(order, set, out, context))
    }

    /// See [`KernelMatrix::add_product`]. A span that starts at 0 is of the active samples.
    pub fn add_product(
        &mut self,
        terms: Terms<'_>,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        // Shrunk samples may have no cached values, and through w they need none.
        if span.start > 0 && self.plan().sums_through_w() {
            let (targets, sums) = (&self.order.raw[span.clone()], &mut sums[span]);
            return self.store.add_product(self.precision, terms, targets, sums, context);
        }
        self.with_matrix(context, |matrix, order| {
            matrix.add_product(terms, order, span, sums, context)
        })
    }

    /// Hears that these rows' variables are going from zero straight to a bound, where most stay.
    pub fn bypass(&mut self, rows: impl Iterator<Item = Row>, context: Context<'_>) {
        // A callback's values are too dear to compute twice, and outputs use each other's rows.
        let may_pay = self.plan().shape.source == Source::Features && self.plan().outputs == 1;
        if let Some((Storage::RowCache, matrix)) = &mut self.held
            && context.choose(Strategy::CacheBypass, may_pay)
        {
            matrix.bypass(rows.collect());
        }
    }

    /// Swaps these pairs of positions, after which the samples at `shrunk` are no longer active.
    pub fn swap(
        &mut self,
        swaps: &[[Position; 2]],
        shrunk: Range<usize>,
        context: Context<'_>,
    ) -> Result<()> {
        swaps.iter().for_each(|&[a, b]| self.order.swap(a, b));
        self.with_matrix(context, |matrix, order| matrix.swap(swaps, &order.raw[shrunk], context))
    }

    /// Takes a forecast of the number of support vectors, if it is time for one.
    pub fn forecast(
        &mut self,
        support_vectors: impl FnOnce() -> usize,
        context: Context<'_>,
    ) -> Result<()> {
        let (rows, computed) =
            (self.order.len(), self.held.as_ref().map_or(0, |held| held.1.computed_rows()));
        let is_time = self.precision != Precision::F64
            && rows == self.plan().shape.rows
            && computed * FORECAST_AFTER >= rows;
        if !is_time || std::mem::replace(&mut self.has_forecast, true) {
            return Ok(());
        }
        if context.choose(
            Strategy::LateFullMatrix,
            support_vectors() as f64 > FULL_SUPPORT_SHARE * rows as f64,
        ) {
            self.store.hold_full(std::slice::from_ref(&self.order.raw), self.precision, context)?;
        }
        Ok(())
    }

    /// Kb past any cache, for the rows of `own` and then the `others`. The non-zeros of b are `own`
    /// and the `rest`. Among `own`, symmetry halves the work.
    pub fn product(
        &self,
        precision: Precision,
        [own, rest]: [Terms<'_>; 2],
        others: &[Row],
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let targets = [own.0, others].concat();
        let mut sums = vec![0.0; targets.len()];
        let costs =
            [rest.0.len() * targets.len(), own.0.len().pow(2) / 2, own.0.len() * others.len()];
        let total = costs.iter().sum::<usize>().max(1) as f64;
        let ends = [costs[0], costs[0] + costs[1]].map(|cost| cost as f64 / total);
        self.store.add_product(precision, rest, &targets, &mut sums, context.part(0.0, ends[0]))?;
        let (for_own, for_others) = sums.split_at_mut(own.0.len());
        let (gram, part) = (self.store.gram, context.part(ends[0], ends[1]));
        with_element!(precision, E => gram.add_symmetric_product::<E>(own, for_own, part))?;
        self.store.add_product(precision, own, others, for_others, context.part(ends[1], 1.0))?;
        Ok(sums)
    }

    /// Whether [`product`](Self::product) may be given `own` terms: it has a value to compute for
    /// each pair, and K is exactly symmetric.
    pub fn gains_by_symmetry(&self) -> bool {
        self.plan().shape.source == Source::Features && !self.plan().sums_through_w()
    }

    /// See [`DataShape::roundoff`](crate::kernel::DataShape::roundoff).
    pub fn error_scale(&self, row: Row) -> f64 {
        self.store.gram.error_scale(row)
    }

    /// See [`Gram::rbf_error_share`](crate::kernel::Gram::rbf_error_share).
    pub fn error_share(&self, terms: &[(Row, f64)], context: Context<'_>) -> Result<f64> {
        self.store.gram.rbf_error_share(terms, context)
    }

    /// An estimate of these rows' variance in feature space.
    pub fn variance(&self, rows: &[Row], context: Context<'_>) -> Result<f64> {
        self.store.gram.variance(rows, context)
    }
}
