//! Which samples each decision function is about, and how their values make a prediction.

use std::cmp::Reverse;

/// In one-vs-rest, the value of a class without weight. It loses to any other, and fits in float32.
pub(crate) const ABSENT_CLASS: f64 = -1e30;

/// The samples that one decision function is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All of them.
    All,
    /// Those of two classes. The function is positive for the first.
    Pair(usize, usize),
    /// All of them, for one of several outputs: a column of targets, or a class against the rest.
    Output(usize),
}

impl Scope {
    /// Its two classes. Without a pair, every sample is in class 0 and none in class 1.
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
    /// A function for each class, and the highest value wins; of equals, the first.
    OneVsRest { labels: Vec<f64> },
    /// So many functions, each positive where its label is present.
    Multilabel(usize),
    /// So many functions, each of whose values is a prediction.
    MultiRegression(usize),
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

    /// The labels of the classes, if each sample has one.
    pub fn labels(&self) -> &[f64] {
        match self {
            Self::OneVsOne { labels, .. } | Self::OneVsRest { labels } => labels,
            _ => &[],
        }
    }

    /// The number of functions that each have all the samples, or 1 for pairs of classes.
    pub fn outputs(&self) -> usize {
        match self {
            Self::OneVsRest { labels } => labels.len(),
            Self::Multilabel(count) | Self::MultiRegression(count) => *count,
            _ => 1,
        }
    }

    /// Whether its scopes are [`Scope::Output`].
    pub fn has_outputs(&self) -> bool {
        matches!(self, Self::OneVsRest { .. } | Self::Multilabel(_) | Self::MultiRegression(_))
    }

    /// The number of values in a prediction.
    pub fn width(&self) -> usize {
        if let Self::OneVsRest { .. } = self { 1 } else { self.outputs() }
    }

    /// Each decision function's scope, in order.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> + Clone + use<> {
        let (classes, single, outputs) = match self {
            Self::OneVsOne { labels, .. } => (labels.len(), None, 0),
            Self::Regression | Self::Novelty { .. } => (0, Some(Scope::All), 0),
            _ => (0, None, self.outputs()),
        };
        let pairs = pairs(classes).map(|(first, second)| Scope::Pair(first, second));
        pairs.chain(single).chain((0..outputs).map(Scope::Output))
    }

    /// The prediction from exact decision values, if it is one value.
    pub fn decode(&self, values: &[f64]) -> f64 {
        let mut out = [f64::NAN];
        self.decode_into(values, &mut out);
        out[0]
    }

    /// The same for a prediction of any [`width`](Self::width).
    pub fn decode_into(&self, values: &[f64], out: &mut [f64]) {
        self.decode_if_sure(values, |_| f64::NEG_INFINITY, out);
    }

    /// Writes the prediction. It begins with NaN if the functions' errors could change it. An exact
    /// value has a negative error, so that even a zero or a tie is sure.
    pub fn decode_if_sure(&self, values: &[f64], error: impl Fn(usize) -> f64, out: &mut [f64]) {
        let is_sure = |function: usize| values[function].abs() > error(function);
        let first = match self {
            Self::OneVsOne { labels, ranks } => vote(labels, ranks, values, is_sure),
            Self::OneVsRest { labels } => {
                let higher = |best, next| if values[next] > values[best] { next } else { best };
                let best = (0..labels.len()).fold(0, higher);
                let least = values[best] - error(best);
                let is_beaten = |class| class == best || values[class] + error(class) < least;
                (0..labels.len()).all(is_beaten).then_some(labels[best])
            }
            Self::Multilabel(count) => {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = f64::from(value > 0.0));
                (0..*count).all(is_sure).then_some(out[0])
            }
            Self::Regression | Self::MultiRegression(_) => return out.copy_from_slice(values),
            Self::Novelty { is_boundary_inside } => {
                let is_inside = values[0] > 0.0 || (values[0] == 0.0 && *is_boundary_inside);
                is_sure(0).then_some(if is_inside { 1.0 } else { -1.0 })
            }
        };
        out[0] = first.unwrap_or(f64::NAN);
    }
}

/// The winner among the pairs, unless the functions whose sign is not sure could change it.
fn vote(
    labels: &[f64],
    ranks: &[usize],
    values: &[f64],
    is_sure: impl Fn(usize) -> bool,
) -> Option<f64> {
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

/// scikit-learn's score for each class, from the pairs' decision values.
pub(crate) fn class_scores(values: &[f64], out: &mut [f64]) {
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
