//! Every choice that changes the time of a fit and not its optimum. Tests and benchmarks can force
//! each one, and see which ran. This is not a tuning interface, and may change in any release.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

macro_rules! strategies {
    ($($(#[$doc:meta])* $variant:ident = $name:literal for $workload:literal,)*) => {
        /// A choice that is on or off. Its thresholds stand beside the call that makes it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Strategy {
            $($(#[$doc])* $variant,)*
        }

        impl Experiment {
            /// Each strategy's name, with the workload of `benches/ablation.py` that needs it.
            pub const STRATEGIES: &[(&str, &str)] = &[$(($name, $workload),)*];
        }
    };
}

strategies! {
    /// Begin with float32 kernel values.
    Float32 = "float32" for "cancer",
    /// In labels and linear fits, take dot products from samples rounded to 16-bit integers.
    Int16 = "int16" for "sst2-labels",
    /// Bound the effect of that rounding over groups of support vectors, and not one by one.
    GroupedErrorBound = "grouped_error_bound" for "sst2-labels",
    /// Begin with float32 in small subproblems too, where they can share cached values.
    SharedFloat32 = "shared_float32" for "banking77",
    /// Keep rows of K in an LRU cache.
    RowCache = "row_cache" for "reuters",
    /// Do not cache the row of a variable that goes from zero straight to its bound.
    CacheBypass = "cache_bypass" for "embeddings",
    /// Compute all of K before the first subproblem.
    FullMatrix = "full_matrix" for "reuters",
    /// Plan for several outputs to share that matrix.
    SharedOutputs = "shared_outputs" for "rf1",
    /// With more columns than rows, compute K once in float64, from X as it is.
    ShortFatProduct = "short_fat_product" for "arcene",
    /// Compute all of K once most samples look like support vectors.
    LateFullMatrix = "late_full_matrix" for "imdb",
    /// With the linear kernel, multiply by K through the weight vector w.
    LinearMatrix = "linear_matrix" for "adult-linear",
    /// With the linear kernel, change to cached float32 rows if the fit is long.
    LinearRowCache = "linear_row_cache" for "assays-long-linear",
    /// With the linear kernel, begin small subproblems with those rows.
    LinearSmallPairs = "linear_small_pairs" for "banking77-linear",
    /// Predict with many vectors w through the tile.
    TiledWeights = "tiled_weights" for "banking77-linear-labels",
    /// Give a model's first few labels from its vectors as they are stored.
    FirstLabels = "first_labels" for "prostate-first-labels",
    /// Keep the samples packed for the tile from one product to the next.
    KeptPanels = "kept_panels" for "ijcnn1-tight",
    /// Copy the working set's matrix from cached rows.
    GatheredSubmatrix = "gathered_submatrix" for "mnist",
    /// Compute half of a square submatrix, and mirror it.
    MirroredSubmatrix = "mirrored_submatrix" for "usps-poly",
    /// Compute each pair of support vectors once in a product.
    SymmetricProduct = "symmetric_product" for "imdb",
    /// Compute a start's Kb as one product, past the cache.
    FreshStart = "fresh_start" for "adult-nu",
    /// Have folds take turns with one solver and its cache.
    SharedSolver = "shared_solver" for "mnist-parity-proba",

    /// Keep the rare columns of wide data in an inverted index.
    InvertedIndex = "inverted_index" for "imdb-linear",
    /// A tile of one reference vector, for sparse rows.
    SparseTile = "sparse_tile" for "adult",
    /// A tile of six reference vectors and a narrow strip, for long rows.
    LongRowTile = "long_row_tile" for "arcene-labels",
    /// Panels of at least 64 samples, for dense rows.
    WidePanel = "wide_panel" for "cod-rna-narrow",
    /// A tile of one SIMD vector, to predict a few samples.
    NarrowTile = "narrow_tile" for "imdb-one-row",
    /// For still fewer, put the support vectors across the lanes.
    VectorPanels = "vector_panels" for "mnist-one-row",

    /// Start from the bounds that a fit on a subsample suggests.
    SubsampleStart = "subsample_start" for "magic",
    /// Leave out of that start the samples that are only just inside the margin.
    CautiousStart = "cautious_start" for "bank-balanced",
    /// Start from separate fits on clusters of the samples.
    DcSvmStart = "dc_svm_start" for "cpu-c100",
    /// Scale a solution with C, as a start for the next C.
    ScaledSeed = "scaled_seed" for "magic-search",
    /// Extrapolate from the last two values of C.
    SecantSeed = "secant_seed" for "magic-search",

    /// Solve a small problem as one working set.
    SingleSet = "single_set" for "iris",
    /// A smaller working set, where products are cheap beside its matrix.
    SmallSet = "small_set" for "cancer-raw",
    /// A larger one after an ill-conditioned one.
    HardSet = "hard_set" for "embeddings-linear",
    /// A larger one while the KKT gap does not fall.
    CyclingSet = "cycling_set" for "plane-300",
    /// A larger one in a large problem with many free variables.
    LargeSet = "large_set" for "covtype-100k",
    /// One that holds thousands of free variables, for Newton's method.
    EnlargedSet = "enlarged_set" for "plane-900",
    /// One that holds all the variables that cannot be shrunk, once they are few.
    FinalSet = "final_set" for "diabetes",
    /// Solve that one further than the others.
    DeepFinalSolve = "deep_final_solve" for "cancer",
    /// Take the worst violators of a random draw, and not of all.
    RandomDraw = "random_draw" for "magic",
    /// Keep some free variables of the last working set.
    RecentFree = "recent_free" for "housing-linear",
    /// Add other free variables after an ill-conditioned working set.
    Neighbours = "neighbours" for "cpu-c100",
    /// Take those that are nearest to one of them in feature space.
    NearestNeighbours = "nearest_neighbours" for "cpu-c100",
    /// Make each SMO step conjugate to the last.
    ConjugateSteps = "conjugate_steps" for "cpu-c100",
    /// Take turns between SMO and Newton's method within a working set.
    Newton = "newton" for "cancer-raw",

    /// In a linear SVM, store the columns that are mostly non-zero as a dense block.
    DenseColumns = "dense_columns" for "covtype-linearsvc",
    /// Begin with dual coordinate descent, and not with Newton's method.
    DualDescent = "dual_descent" for "imdb-linearsvc",
    /// In that descent, hold back most of each step along the rows' mean.
    CentredDescent = "centred_descent" for "imdb-linearsvc",
    /// Descend on several decision functions in each pass over the rows.
    ClassLanes = "class_lanes" for "reuters-linearsvc",
    /// Factorise the Hessian, and do not use conjugate gradients.
    HessianCholesky = "hessian_cholesky" for "covtype-linearsvc",
    /// Start Newton's method from the optimum of a subsample.
    NewtonSubsample = "newton_subsample" for "covtype-linearsvc",
    /// Leave out of Newton steps the rows that are far from a kink.
    NewtonShrinking = "newton_shrinking" for "covtype-linearsvc",

    /// Start no more threads than there are cores.
    CappedThreads = "capped_threads" for "adult-crowded",
    /// Have idle threads poll for a while before they sleep.
    AwakeThreads = "awake_threads" for "magic",
    /// On a cluster, solve several subproblems side by side, in the same rounds of messages.
    SharedRounds = "shared_rounds" for "letter-cluster",

    /// Leave out of the products the samples that cannot violate.
    Shrinking = "shrinking" for "adult",
    /// Wait for more of them, where shrinking is dear or saves little.
    LateShrinking = "late_shrinking" for "phishing-precomputed",

    /// Before the first float64 check, aim no lower than float32's error.
    RoughFirstAim = "rough_first_aim" for "magic-c1000",
    /// Bound float32's error more tightly where RBF values are mostly near 0.
    RbfErrorBound = "rbf_error_bound" for "covtype-100k",
}

/// The strategies that are forced on and off, as a bit for each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Overrides {
    on: u64,
    off: u64,
}

impl Overrides {
    pub fn with(self, strategy: Strategy, is_on: bool) -> Self {
        self.with_bit(strategy as usize, is_on)
    }

    fn with_bit(self, index: usize, is_on: bool) -> Self {
        let (on, off) = (u64::from(is_on) << index, u64::from(!is_on) << index);
        Self { on: self.on & !off | on, off: self.off & !on | off }
    }
}

/// Forces strategies, and counts what ran, when given in an [`Execution`](super::Execution).
#[derive(Debug, Default)]
pub struct Experiment {
    overrides: Overrides,
    trace: Mutex<BTreeMap<&'static str, u64>>,
}

impl Experiment {
    /// Forces these strategies on or off. The error is a name that is none of [`Self::STRATEGIES`].
    pub fn new<'n>(forced: impl IntoIterator<Item = (&'n str, bool)>) -> Result<Self, &'n str> {
        let mut overrides = Overrides::default();
        for (name, is_on) in forced {
            let index = Self::STRATEGIES.iter().position(|known| known.0 == name).ok_or(name)?;
            overrides = overrides.with_bit(index, is_on);
        }
        Ok(Self { overrides, ..Self::default() })
    }

    /// How often each strategy was chosen, and each other event happened.
    pub fn trace(&self) -> BTreeMap<&'static str, u64> {
        self.trace.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Where choices are made. Without an [`Experiment`], each follows its rule.
#[derive(Clone, Copy, Default)]
pub(crate) struct Choices<'a> {
    pub overrides: Overrides,
    experiment: Option<&'a Experiment>,
}

impl<'a> Choices<'a> {
    pub fn new(experiment: Option<&'a Experiment>) -> Self {
        Self { overrides: experiment.map(|it| it.overrides).unwrap_or_default(), experiment }
    }

    /// Whether to use `strategy`: `by_rule`, unless it is forced.
    pub fn choose(&self, strategy: Strategy, by_rule: bool) -> bool {
        let is_set = |bits: u64| bits >> strategy as usize & 1 == 1;
        let is_on = is_set(self.overrides.on) || by_rule && !is_set(self.overrides.off);
        if is_on {
            self.record(Experiment::STRATEGIES[strategy as usize].0);
        }
        is_on
    }

    /// Counts an event in the trace.
    pub fn record(&self, event: &'static str) {
        if let Some(experiment) = self.experiment {
            *experiment
                .trace
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(event)
                .or_default() += 1;
        }
    }
}
