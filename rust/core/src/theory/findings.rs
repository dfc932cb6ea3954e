//! The results of an examination. Below, f is the decision function and m the number of samples.

/// What theory says of a model.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// One for each decision function that has both samples and two sides.
    pub functions: Vec<Findings>,
    /// What the model predicts for each sample.
    pub predictions: Vec<f64>,
    /// Whether the kernel is known not to be positive semidefinite, and so has no geometry.
    pub is_indefinite: bool,
    /// Present if one feature dwarfs the others.
    pub scales: Option<FeatureScales>,
}

/// A feature that dominates distances, because it was not scaled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FeatureScales {
    /// Its column, from 0.
    pub widest: usize,
    /// Its standard deviation over that of the median feature.
    pub ratio: f64,
}

/// Where a sample lies, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It has no slack and no coefficient.
    NotSupport,
    /// A support vector on the margin or the tube's edge, to within the tolerance.
    OnMargin,
    /// It has slack: it is inside the margin, outside the tube, or a one-class outlier.
    MarginError,
    /// A margin error on the wrong side of the boundary between two classes.
    Misclassified,
}

/// What theory says of one decision function.
#[derive(Clone, Debug)]
pub struct Findings {
    /// The places of its two classes among the model's; (0, 1) outside classification.
    pub pair: (usize, usize),
    /// The samples of those classes, which the lists below follow.
    pub samples: Vec<u32>,
    /// In classification y f(x), in regression y - f(x), and for one class f(x).
    pub values: Vec<f64>,
    /// How far each is past its margin or the tube's edge, unless the tube's width is unknown.
    pub slack: Option<Vec<f64>>,
    /// Known when the slack is.
    pub roles: Option<Vec<Role>>,
    /// The tube's half-width.
    pub epsilon: Option<f64>,
    /// The number of non-zero coefficients.
    pub support_vectors: usize,
    /// |w| in feature space.
    pub weight_norm: Option<f64>,
    /// 1 / |w|; for one class, the boundary's distance from the origin.
    pub margin: Option<f64>,
    /// In classification, the share of the samples with weight that are misclassified.
    pub error: Option<f64>,
    /// The radius of the smallest ball around the training set in feature space.
    pub radius: Option<f64>,
    /// What holds only if the data is the training set.
    pub training: Option<Training>,
}

/// Findings about a model on its own training set.
#[derive(Clone, Copy, Debug)]
pub struct Training {
    /// The samples that have weight: m.
    pub count: usize,
    /// Present if the parameters are known.
    pub certificate: Option<Certificate>,
    /// The share of the weight that margin errors have, which nu is at least.
    pub margin_error_weight: f64,
    /// The share of the weight that support vectors have, which nu is at most.
    pub support_weight: f64,
    /// The share of the samples whose coefficient is at its bound, if the bound is known.
    pub bounded: Option<f64>,
    /// Whether a coefficient strictly within its bounds fixes the intercept.
    pub is_offset_pinned: bool,
    /// The share of the samples whose decision value comes mostly from their own term.
    pub isolated: f64,
    /// (radius / margin)^2, in classification.
    pub radius_margin_ratio: Option<f64>,
    /// The bound for the dimension that this ratio gives.
    pub margin_bound: Option<RiskBound>,
    /// With a linear kernel, the bound for all hyperplanes.
    pub dimension_bound: Option<RiskBound>,
}

/// Evidence of optimality, recomputed from the model in float64.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    /// The primal objective, which is at least the optimum.
    pub primal: f64,
    /// The dual objective, which is at most the optimum.
    pub dual: f64,
    /// The largest KKT violation, on the scale that `tol` applies to.
    pub kkt_gap: f64,
}

/// The VC bound on the expected error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RiskBound {
    /// The VC dimension d.
    pub dimension: f64,
    /// error + sqrt(2 d ln(e m / d) / m) + sqrt(ln(1 / delta) / 2m), or infinity if d >= m.
    pub value: f64,
}

impl RiskBound {
    pub(super) fn new(dimension: f64, error: f64, count: usize, delta: f64) -> Self {
        let m = count as f64;
        let capacity = (2.0 * dimension * (1.0 + (m / dimension).ln()) / m).sqrt();
        let confidence = (-delta.ln() / (2.0 * m)).sqrt();
        let value = if dimension < m { error + capacity + confidence } else { f64::INFINITY };
        Self { dimension, value }
    }
}
