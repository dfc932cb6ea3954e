//! Which samples each decision function is about, and how their values make a prediction.

use std::cmp::Reverse;

/// The samples that one decision function is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All of them.
    All,
    /// Those of two classes. The function is positive for the first.
    Pair(usize, usize),
}

impl Scope {
    /// Its two classes. Outside classification, every sample is in class 0 and none in class 1.
    pub fn classes(self) -> (usize, usize) {
        if let Self::Pair(first, second) = self { (first, second) } else { (0, 1) }
    }
}

/// Turns a sample's decision values into a prediction.
#[derive(Clone, Debug)]
pub(crate) enum Decoder {
    /// A function for each pair of classes, and a vote among them.
    OneVsOne {
        labels: Vec<f64>,
        /// For each class; a tie in votes goes to the lower.
        ranks: Vec<usize>,
    },
    /// One function, whose value is the prediction.
    Regression,
    /// One function, which is negative for an outlier.
    Novelty { is_boundary_inside: bool },
}

/// The pairs of classes, in the order of their decision functions.
pub(super) fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// The decision function between two different classes.
pub(crate) fn pair_index(one: usize, other: usize, classes: usize) -> usize {
    let (first, second) = (one.min(other), one.max(other));
    first * (2 * classes - first - 1) / 2 + second - first - 1
}

impl Decoder {
    /// One-vs-one, in which a tie goes to the earlier class.
    pub fn one_vs_one(labels: Vec<f64>) -> Self {
        Self::OneVsOne { ranks: (0..labels.len()).collect(), labels }
    }

    /// The class labels; none outside classification.
    pub fn labels(&self) -> &[f64] {
        if let Self::OneVsOne { labels, .. } = self { labels } else { &[] }
    }

    /// Each decision function's scope, in order.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> + Clone + use<> {
        let (classes, single) = match self {
            Self::OneVsOne { labels, .. } => (labels.len(), None),
            Self::Regression | Self::Novelty { .. } => (0, Some(Scope::All)),
        };
        pairs(classes).map(|(first, second)| Scope::Pair(first, second)).chain(single)
    }

    /// The prediction from exact decision values.
    pub fn decode(&self, values: &[f64]) -> f64 {
        self.decode_if_sure(values, |_| true).unwrap_or(f64::NAN)
    }

    /// The prediction, unless the functions whose sign is not sure could change it.
    pub fn decode_if_sure(&self, values: &[f64], is_sure: impl Fn(usize) -> bool) -> Option<f64> {
        let (labels, ranks) = match self {
            Self::OneVsOne { labels, ranks } => (labels, ranks),
            Self::Regression => return Some(values[0]),
            Self::Novelty { is_boundary_inside } => {
                let is_inside = values[0] > 0.0 || (values[0] == 0.0 && *is_boundary_inside);
                return is_sure(0).then_some(if is_inside { 1.0 } else { -1.0 });
            }
        };
        // Each class's sure votes, and the further ones that it might get.
        let mut votes = vec![(0u32, 0u32); labels.len()];
        for (function, (first, second)) in pairs(labels.len()).enumerate() {
            if is_sure(function) {
                // Exactly zero is a vote for the class of higher rank, as in LIBSVM.
                let value = values[function];
                let first_wins =
                    u32::from((value > 0.0) | ((value == 0.0) & (ranks[first] > ranks[second])));
                votes[first].0 += first_wins;
                votes[second].0 += 1 - first_wins;
            } else {
                votes[first].1 += 1;
                votes[second].1 += 1;
            }
        }
        let standing = |class: usize, votes: u32| (votes, Reverse(ranks[class]));
        let winner = (0..labels.len()).max_by_key(|&class| standing(class, votes[class].0))?;
        let is_beaten = |class: usize| {
            standing(class, votes[class].0 + votes[class].1) < standing(winner, votes[winner].0)
        };
        (0..labels.len()).all(|class| class == winner || is_beaten(class)).then_some(labels[winner])
    }
}

/// scikit-learn's score for each class, from the pairs' decision values.
pub(super) fn class_scores(values: &[f64], out: &mut [f64]) {
    let mut confidence = vec![0.0; out.len()];
    for ((first, second), &value) in pairs(out.len()).zip(values) {
        out[if value < 0.0 { second } else { first }] += 1.0;
        confidence[first] += value;
        confidence[second] -= value;
    }
    for (score, sum) in out.iter_mut().zip(confidence) {
        *score += sum / (3.0 * (sum.abs() + 1.0));
    }
}
