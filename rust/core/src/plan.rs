//! How a fit holds its kernel matrix, in which precision, and what that costs. It is a pure function
//! of the data's shape, so neither threads nor the cache's size nor a clock can change a model.
//!
//! Each threshold names the benchmark workload that needs it. Costs are rough processor cycles.

use crate::kernel::{DataShape, Source};
use crate::runtime::{Choices, Precision, Strategy};

/// Rows with more non-zeros than this are cached. Below it, to compute a value again is as quick as
/// to fetch it (`reuters`, against `a9a`).
const CACHED_DENSITY: f64 = 40.0;
/// A problem with more samples than this begins in float32 (`cancer`).
const FLOAT32_SAMPLES: usize = 256;
/// So do smaller ones, if together they have more cached rows than this (`reuters`).
const SHARED_FLOAT32_ROWS: usize = 2048;
/// Rows with more non-zeros than this are rounded to 16-bit integers (`sst2-labels`). In shorter
/// ones the dot product is too small a part of a value's cost to repay what has to be redone.
const INT16_DENSITY: f64 = 100.0;
/// With the linear kernel, subproblems of up to so many samples begin with cached rows, since their
/// working sets would compute most of K several times over (`banking77-linear`).
const LINEAR_SMALL_SAMPLES: usize = 1200;
/// All of K is computed at once up to this many rows for each class beyond the first, since each
/// subproblem would begin with hundreds of its own (`reuters`).
const FULL_ROWS_PER_CLASS: usize = 1200;
/// Outputs share it likewise, unless rows have no more non-zeros than this (`sarcos`).
const SHARED_DENSITY: f64 = 8.0;
/// With the linear kernel, products through w are quicker unless there are at most so many rows for
/// each non-zero of a row (`scene` against `rf1`).
const SHARED_LINEAR_ROWS: f64 = 30.0;
/// The most rows whose full matrix fits in the default cache.
const DEFAULT_FULL_ROWS: usize = 11_300;
/// A linear fit on more dense columns than this may have many free variables, and so many
/// iterations. It changes to cached rows once its work exceeds the share below of the cost of the
/// support vectors' rows, counting at least so many of those (`assays-long-linear`).
const LINEAR_CACHE_COLUMNS: f64 = 400.0;
const LINEAR_CACHE_SHARE: f64 = 0.2;
const LINEAR_CACHE_VECTORS: usize = 512;
/// A problem with fewer samples takes too few iterations to repay a fit on a subsample (`magic`).
const SUBSAMPLE_START_SAMPLES: usize = 3000;
/// The same for fits on clusters (`cpu-c100`).
const DC_SVM_START_SAMPLES: usize = 6000;

/// The implementations of [`KernelMatrix`](crate::matrix::KernelMatrix).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Recomputed,
    RowCache,
    Full,
    Linear,
    Given,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub shape: DataShape,
    /// How K is held in each precision. The full matrix replaces cached float32 rows if it is built.
    float64: Storage,
    float32: Option<Storage>,
    /// The precision in which float32 values begin.
    pub coarsest: Precision,
    /// Whether a linear fit changes to cached rows if it is long.
    is_broad: bool,
    /// What each outer iteration waits for, whatever the size of its working set.
    iteration_latency: f64,
    /// The problems that each have all the rows.
    pub outputs: usize,
    /// Whether they are to share a full matrix. Without room for it they take the same steps.
    is_shared: bool,
}

impl Plan {
    pub fn choose(shape: DataShape, choices: Choices<'_>) -> Self {
        let is_dear = shape.terms() > CACHED_DENSITY;
        let mut is_broad = false;
        let (float64, float32) = match shape.source {
            Source::Held | Source::Matrix => (Storage::Given, None),
            Source::Callback => (Storage::RowCache, None),
            Source::Features if shape.is_linear && choices.choose(Strategy::LinearMatrix, true) => {
                let has_many_columns = !shape.is_wide
                    && shape.density * shape.width as f64 > LINEAR_CACHE_COLUMNS.powi(2);
                is_broad = choices.choose(Strategy::LinearRowCache, is_dear && has_many_columns);
                (Storage::Linear, (is_dear || is_broad).then_some(Storage::RowCache))
            }
            Source::Features if choices.choose(Strategy::RowCache, is_dear) => {
                (Storage::RowCache, Some(Storage::RowCache))
            }
            Source::Features => (Storage::Recomputed, Some(Storage::Recomputed)),
        };
        let float32 = float32.filter(|_| shape.fits_float32);
        // Their errors would leave the float64 check more work than they save, unless it has w.
        let is_int16 = float64 == Storage::Linear
            && float32.is_some()
            && Self::allows_int16(&shape, true, choices);
        let coarsest = if is_int16 { Precision::I16 } else { Precision::F32 };
        Self {
            shape,
            float64,
            float32,
            coarsest,
            is_broad,
            iteration_latency: 0.0,
            outputs: 1,
            is_shared: false,
        }
    }

    /// This plan for so many problems that each have all the rows.
    pub fn with_outputs(self, outputs: usize, choices: Choices<'_>) -> Self {
        let DataShape { rows, density, .. } = self.shape;
        let is_dear = match self.sums_through_w() {
            true => SHARED_LINEAR_ROWS * density >= rows as f64,
            false => self.shape.terms() > SHARED_DENSITY,
        };
        let pays = rows <= FULL_ROWS_PER_CLASS * outputs && is_dear;
        let is_shared = outputs > 1
            && self.float32.is_some()
            && rows > FLOAT32_SAMPLES
            && choices.choose(Strategy::SharedOutputs, pays);
        Self { outputs, is_shared, ..self }
    }

    /// Whether float32 values should begin from 16-bit integers, in training or in prediction.
    pub fn allows_int16(shape: &DataShape, may_pay: bool, choices: Choices<'_>) -> bool {
        shape.int16_roundoff.is_some()
            && choices.choose(Strategy::Int16, may_pay && shape.density > INT16_DENSITY)
    }

    /// This plan where each outer iteration also waits so many cycles, as on a network. Products
    /// through w are then never the larger cost.
    pub fn with_latency(self, iteration_latency: f64) -> Self {
        let float32 = self.float32.filter(|_| !self.sums_through_w());
        Self { iteration_latency, float32, ..self }
    }

    pub fn storage(&self, precision: Precision) -> Storage {
        self.float32.filter(|_| precision != Precision::F64).unwrap_or(self.float64)
    }

    /// Whether a solver keeps rows from its first iteration, which its next problem can use.
    pub fn caches_rows(&self) -> bool {
        self.float64 == Storage::RowCache
    }

    /// Whether it may keep them at any time.
    pub fn may_cache_rows(&self) -> bool {
        self.caches_rows() || self.is_broad
    }

    fn may_hold_full(&self) -> bool {
        self.float32 == Some(Storage::RowCache)
    }

    /// Whether the steps should suit the outputs' full matrix, which the default cache has room for.
    pub fn expects_full(&self, precision: Precision) -> bool {
        self.is_shared && self.shape.rows <= DEFAULT_FULL_ROWS && precision != Precision::F64
    }

    /// Whether a product past the cache goes through w, in twice float64's precision.
    pub fn sums_through_w(&self) -> bool {
        self.float64 == Storage::Linear
    }

    /// The precision in which a problem of so many samples begins.
    pub fn first_precision(&self, samples: usize, choices: Choices<'_>) -> Precision {
        let is_shared = self.may_hold_full() && self.shape.rows > SHARED_FLOAT32_ROWS;
        let pays =
            || samples > FLOAT32_SAMPLES || choices.choose(Strategy::SharedFloat32, is_shared);
        let is_small_pair = is_shared && samples <= LINEAR_SMALL_SAMPLES || self.is_fat();
        let is_float32 = self.float32.is_some()
            && (!self.sums_through_w()
                || self.expects_full(self.coarsest)
                || choices.choose(Strategy::LinearSmallPairs, is_small_pair))
            && choices.choose(Strategy::Float32, pays());
        if is_float32 { self.coarsest } else { Precision::F64 }
    }

    /// Whether there are more dense columns than rows, so that most rows will be support vectors.
    fn is_fat(&self) -> bool {
        !self.shape.is_wide && self.shape.density > self.shape.rows.max(FLOAT32_SAMPLES) as f64
    }

    /// Whether a solve that began in float64 should change to float32, after so much work.
    pub fn is_float32_due(&self, cycles: f64, active: usize, support_vectors: usize) -> bool {
        let values = active * support_vectors.max(LINEAR_CACHE_VECTORS);
        self.is_broad
            && self.float32.is_some()
            && cycles > LINEAR_CACHE_SHARE * values as f64 * self.shape.value_cost()
    }

    /// Whether to compute all of K first, for so many classes whose largest subproblem has `samples`.
    pub fn begins_with_full(&self, classes: usize, samples: usize, choices: Choices<'_>) -> bool {
        let is_small =
            self.shape.rows <= FULL_ROWS_PER_CLASS * (classes.max(2) - 1) || self.is_fat();
        (self.may_hold_full() || self.is_shared)
            && self.first_precision(samples, choices) != Precision::F64
            && choices.choose(Strategy::FullMatrix, is_small || self.is_shared)
    }

    /// Whether a fit on a subsample is worth trying. With cached rows, the iterations that it saves
    /// are cheap and its mistakes are dear, so only a problem that cannot start from zeros has one.
    pub fn tries_subsample(&self, samples: usize, can_start_from_zeros: bool) -> bool {
        let has_rows = self.caches_rows() || self.expects_full(self.coarsest);
        samples >= SUBSAMPLE_START_SAMPLES && !(can_start_from_zeros && has_rows)
    }

    /// Whether fits on clusters are worth trying. They need a kernel that falls with distance, and
    /// distances that differ, which those of wide data hardly do (`hiv`).
    pub fn tries_clusters(&self, samples: usize) -> bool {
        samples >= DC_SVM_START_SAMPLES && self.shape.is_gaussian && !self.shape.is_wide
    }

    /// Whether a start's Kb is cheaper as one product, by symmetry or through w, than by rows.
    pub fn starts_afresh(&self, precision: Precision, choices: Choices<'_>) -> bool {
        let is_cheaper = self.float64 == Storage::Recomputed && !self.expects_full(precision)
            || self.sums_through_w() && precision != Precision::F64;
        choices.choose(Strategy::FreshStart, is_cheaper)
    }

    /// The cost of one sample's entry of a product with so many vectors.
    pub fn product_cost(&self, precision: Precision, vectors: usize) -> f64 {
        match self.storage(precision) {
            Storage::Linear => self.shape.dot_cost(),
            _ => self.shape.sum_cost(vectors),
        }
    }

    /// The size of a working set whose matrix costs as much as the latency.
    pub fn least_working_set(&self) -> usize {
        (self.iteration_latency / self.shape.value_cost()).sqrt() as usize
    }

    /// Where products are cheap: the size of one whose matrix costs as much as a product.
    pub fn most_working_set(&self, precision: Precision, active: usize) -> Option<f64> {
        let values_per_sample = match self.storage(precision) {
            Storage::Linear => self.shape.dot_cost() / self.shape.value_cost(),
            // A submatrix takes a line of memory for each value, and a product reads along the rows.
            Storage::Given => 8.0,
            _ if self.expects_full(precision) => 8.0,
            _ => return None,
        };
        Some((active as f64 * values_per_sample).sqrt())
    }

    /// Shrinking pays once less than this share of the active samples would stay.
    pub fn shrinking_share(&self, precision: Precision, choices: Choices<'_>) -> f64 {
        match self.storage(precision) {
            // To read a fifth of a row is to touch nearly all its lines (`phishing-precomputed`).
            Storage::Given if choices.choose(Strategy::LateShrinking, true) => 0.2,
            // Every cached row has to be reordered (`reuters`).
            Storage::RowCache if choices.choose(Strategy::LateShrinking, true) => 0.5,
            _ => 0.8,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Experiment;

    fn dense(rows: usize, width: usize) -> DataShape {
        DataShape { rows, width, density: width as f64, fits_float32: true, ..DataShape::default() }
    }

    fn storages(shape: DataShape, choices: Choices<'_>) -> (Storage, Option<Storage>) {
        let plan = Plan::choose(shape, choices);
        (plan.float64, plan.float32)
    }

    #[test]
    fn the_storage_follows_the_source_the_kernel_and_the_density() {
        use Storage::{Given, Linear, Recomputed, RowCache};
        let linear = |width| DataShape { is_linear: true, ..dense(5000, width) };
        let cases = [
            (dense(5000, 40), (Recomputed, Some(Recomputed))),
            (dense(5000, 41), (RowCache, Some(RowCache))),
            (DataShape { fits_float32: false, ..dense(5000, 41) }, (RowCache, None)),
            (linear(40), (Linear, None)),
            (linear(41), (Linear, Some(RowCache))),
            (DataShape { source: Source::Matrix, ..DataShape::default() }, (Given, None)),
            (DataShape { source: Source::Callback, ..DataShape::default() }, (RowCache, None)),
        ];
        for (shape, expected) in cases {
            assert_eq!(storages(shape, Choices::default()), expected, "{shape:?}");
        }
    }

    #[test]
    fn small_problems_use_float64_unless_they_share_cached_rows() {
        let first = |shape, samples| {
            Plan::choose(shape, Choices::default()).first_precision(samples, Choices::default())
        };
        assert_eq!(first(dense(256, 5), 256), Precision::F64);
        assert_eq!(first(dense(257, 5), 257), Precision::F32);
        assert_eq!(first(dense(9000, 5), 100), Precision::F64);
        assert_eq!(first(dense(9000, 50), 100), Precision::F32);
        assert_eq!(first(DataShape { is_linear: true, ..dense(9000, 500) }, 9000), Precision::F64);
    }

    #[test]
    fn a_linear_fit_caches_rows_in_small_pairs_or_late_and_on_many_columns() {
        let plan = |shape| Plan::choose(DataShape { is_linear: true, ..shape }, Choices::default());
        let first = |samples| plan(dense(9000, 384)).first_precision(samples, Choices::default());
        assert_eq!([first(1200), first(1201)], [Precision::F32, Precision::F64]);
        let is_due = |shape| plan(shape).is_float32_due(f64::MAX, 9000, 100);
        assert!(!is_due(dense(9000, 400)) && is_due(dense(9000, 401)));
        assert!(!is_due(DataShape { is_wide: true, density: 100.0, ..dense(9000, 50_000) }));
    }

    #[test]
    fn a_linear_fit_rounds_long_rows_to_integers_if_they_allow_it() {
        let coarsest = |width, int16_roundoff, is_linear| {
            let shape = DataShape { int16_roundoff, is_linear, ..dense(9000, width) };
            Plan::choose(shape, Choices::default()).coarsest
        };
        assert_eq!(coarsest(101, Some(1e-3), true), Precision::I16);
        assert_eq!(coarsest(100, Some(1e-3), true), Precision::F32);
        assert_eq!(coarsest(101, None, true), Precision::F32);
        assert_eq!(coarsest(101, Some(1e-3), false), Precision::F32);
    }

    #[test]
    fn more_classes_allow_a_larger_full_matrix() {
        let plan = Plan::choose(dense(5000, 100), Choices::default());
        assert!(!plan.begins_with_full(5, 2000, Choices::default()));
        assert!(plan.begins_with_full(6, 2000, Choices::default()));
    }

    #[test]
    fn more_outputs_share_a_larger_full_matrix_unless_rows_are_very_short() {
        let begins_with_full = |width, outputs| {
            let plan = Plan::choose(dense(5000, width), Choices::default());
            plan.with_outputs(outputs, Choices::default()).begins_with_full(
                1,
                5000,
                Choices::default(),
            )
        };
        assert!(begins_with_full(20, 5) && begins_with_full(100, 5));
        assert!(!begins_with_full(100, 4) && !begins_with_full(8, 50));
    }

    #[test]
    fn a_forced_choice_overrides_a_threshold_but_not_what_is_impossible() {
        let experiment = Experiment::new([("row_cache", true), ("float32", true)]).unwrap();
        let choices = Choices::new(Some(&experiment));
        assert_eq!(
            Plan::choose(dense(10, 2), choices).first_precision(10, choices),
            Precision::F32
        );
        let plan = Plan::choose(DataShape { fits_float32: false, ..dense(10, 2) }, choices);
        assert_eq!(
            (plan.float64, plan.first_precision(10, choices)),
            (Storage::RowCache, Precision::F64)
        );
        assert_eq!(Vec::from_iter(experiment.trace()), [("float32", 1), ("row_cache", 2)]);
    }
}
