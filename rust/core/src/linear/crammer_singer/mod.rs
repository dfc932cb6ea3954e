//! Crammer and Singer's multiclass SVM: minimise 1/2 sum |w_m|^2 + sum(cost max_m(s_m - s_y)), where a
//! sample's score s_m is w_m.x, plus 1 unless m is its class y.
//!
//! In the dual, each sample has a probability vector p over the classes, and w_m is the sum of
//! cost ([m = y] - p_m) x. Work goes to a few candidate classes for each sample, which a pass over
//! all classes renews. It is block coordinate descent, or Newton's method if that crawls.

mod newton;

use fearless_simd::{Simd, dispatch};

use super::Dataset;
use super::conjugate_gradient::dot;
use super::design::Design;
use super::newton::Schedule;
use super::problem::clearance;
use super::stopping::Stopping;
use crate::error::Result;
use crate::runtime::{Context, Strategy, memory};

/// The most classes that join a sample's candidates at a check.
const ENTERING: usize = 6;
/// Between checks, the candidates' duality gap falls by this factor.
const CHECK_FACTOR: f64 = 8.0;
/// The distance in score within which a class joins them, in Newton's method.
const NEWTON_RADIUS: f64 = 1.0;
/// Passes of descent between two checks after which Newton's method takes over.
const CRAWLING_PASSES: usize = 40;

/// A class that may have a share of a sample's p.
#[derive(Clone, Copy, Default)]
struct Candidate {
    class: usize,
    /// Its p in descent, and its multiplier in Newton's method.
    share: f64,
    score: f64,
    /// The score's rate of change along a direction.
    rate: f64,
    /// The latest projection onto the simplex.
    next: f64,
}

struct Sample {
    row: usize,
    class: usize,
    weight: f64,
    /// 1 and the [`clearance`].
    margin: f64,
    candidates: Vec<Candidate>,
    /// Whether its p changes along the latest Newton step.
    is_moving: bool,
}

/// The samples that have weight, with their dual variables.
pub(super) struct Samples {
    pub c: f64,
    classes: usize,
    all: Vec<Sample>,
}

impl Samples {
    /// `present` lists the classes that have weight, which alone take part.
    pub fn new(data: &Dataset<'_>, labels: &[f64], present: &[usize], aim: f64) -> Self {
        let sample = |(row, &target): (usize, &f64)| {
            let label = labels.partition_point(|&label| label < target);
            let weight =
                data.class_weight(label) * data.weights.map_or(1.0, |weights| weights[row]);
            let class = present.binary_search(&label).ok().filter(|_| weight > 0.0)?;
            let candidates = vec![Candidate { class, share: 1.0, ..Candidate::default() }];
            Some(Sample {
                row,
                class,
                weight,
                margin: 1.0 + clearance(aim),
                candidates,
                is_moving: false,
            })
        };
        let all = data.targets.iter().enumerate().filter_map(sample).collect();
        Self { c: 1.0, classes: present.len(), all }
    }
}

/// Sets each `next` so that they are the nearest probability vector to the values of `point`, by
/// Michelot's method.
#[inline(always)]
fn project(candidates: &mut [Candidate], point: impl Fn(&Candidate) -> f64) {
    candidates.iter_mut().for_each(|it| it.next = point(it));
    let top = candidates.iter().fold(f64::NEG_INFINITY, |top, it| it.next.max(top));
    candidates.iter_mut().for_each(|it| it.next -= top);
    let mut level = -1.0;
    loop {
        let above = candidates.iter().filter(|it| it.next > level);
        let (sum, count) = above.fold((-1.0, 0.0), |(sum, count), it| (sum + it.next, count + 1.0));
        if count == 0.0 || sum / count <= level {
            return candidates.iter_mut().for_each(|it| it.next = (it.next - level).max(0.0));
        }
        level = sum / count;
    }
}

impl Sample {
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, design: &Design<'_>, weights: &[f64], class: usize) -> f64 {
        let weights = &weights[class * design.width()..][..design.width()];
        design.row(self.row).dot(simd, weights)
            + if class == self.class { 0.0 } else { self.margin }
    }

    #[inline(always)]
    fn update_scores<S: Simd>(&mut self, simd: S, design: &Design<'_>, weights: &[f64]) {
        for at in 0..self.candidates.len() {
            self.candidates[at].score =
                self.score(simd, design, weights, self.candidates[at].class);
        }
    }

    /// Adds its row, times `factor`, to a class's part of `vector`.
    #[inline(always)]
    fn add_to(&self, design: &Design<'_>, vector: &mut [f64], class: usize, factor: f64) {
        if factor != 0.0 {
            design
                .row(self.row)
                .add_to(&mut vector[class * design.width()..][..design.width()], factor);
        }
    }

    /// A candidate's score with the true margin of 1.
    #[inline(always)]
    fn true_score(&self, it: &Candidate) -> f64 {
        if it.class == self.class { it.score } else { it.score - (self.margin - 1.0) }
    }

    #[inline(always)]
    fn top_score(&self) -> f64 {
        self.candidates.iter().fold(f64::NEG_INFINITY, |top, it| self.true_score(it).max(top))
    }

    /// Its part of the duality gap among its candidates, over its cost.
    #[inline(always)]
    fn gap(&self, share: impl Fn(&Candidate) -> f64) -> f64 {
        let top = self.top_score();
        self.candidates.iter().map(|it| share(it) * (top - self.true_score(it))).sum()
    }
}

pub(super) struct CrammerSinger<'a> {
    design: &'a Design<'a>,
    samples: &'a mut Samples,
    weights: &'a mut Vec<f64>,
    schedule: Schedule,
    context: Context<'a>,
}

impl<'a> CrammerSinger<'a> {
    /// Improves the weights until `rule` says to stop. `descends` says which method is in use.
    pub fn solve(
        design: &'a Design<'a>,
        samples: &'a mut Samples,
        (weights, descends): (&'a mut Vec<f64>, &mut bool),
        rule: &mut Stopping,
        context: Context<'a>,
    ) -> Result<()> {
        *descends = context.choose(Strategy::DualDescent, *descends || weights.is_empty());
        let mut this = Self { design, samples, weights, schedule: Schedule::default(), context };
        if *descends || this.weights.is_empty() {
            *this.weights = this.pull()?;
        }
        let mut radius = 0.5;
        loop {
            let [loss, mut gap] =
                this.check(if *descends { radius } else { NEWTON_RADIUS }, !*descends)?;
            if !*descends {
                let pairs = this.pull()?.into_iter().zip(&*this.weights);
                gap += pairs.map(|(pull, weight)| 0.5 * (weight - pull).powi(2)).sum::<f64>();
            }
            let objective = loss + 0.5 * dot(this.weights, this.weights, context.simd);
            if rule.check(objective, gap, context)? {
                if !*descends || rule.report.stop != crate::Stop::Rounding {
                    return Ok(());
                }
                (*descends, *rule) = (false, rule.restarted());
            }
            let aim = (gap.min(objective) / CHECK_FACTOR).max(0.7 * rule.allowed(objective));
            radius = (gap / objective).sqrt().clamp(0.05, 0.5);
            if !*descends {
                this.newton(aim, rule)?;
            } else if !this.descend(aim, rule)? {
                (*descends, *rule) = (false, rule.restarted());
            }
        }
    }

    /// The weights that the shares give.
    fn pull(&mut self) -> Result<Vec<f64>> {
        let (design, c, context) = (self.design, self.samples.c, self.context);
        let cost = (2.0 * design.row_cycles(), self.samples.classes * design.width());
        let sums = Design::sum_over(&mut self.samples.all, cost, context, |samples, pull| {
            dispatch!(context.simd.level, _ => for sample in &*samples {
                let others = sample.candidates.iter().filter(|it| it.class != sample.class);
                let mut total = 0.0;
                for other in others {
                    sample.add_to(design, pull, other.class, -c * sample.weight * other.share);
                    total += c * sample.weight * other.share;
                }
                sample.add_to(design, pull, sample.class, total);
            });
        });
        Ok(sums?.0)
    }

    /// The loss and the samples' gap over all classes. Each sample's candidates become the classes
    /// that have a share, and those whose scores are within `radius` of theirs. With
    /// `keeps_all` none leaves, since Newton's long steps would soon need it again.
    fn check(&mut self, radius: f64, keeps_all: bool) -> Result<[f64; 2]> {
        let (design, weights, context) = (self.design, &self.weights[..], self.context);
        let Samples { c, classes, ref mut all } = *self.samples;
        let cost = (classes as f64 * design.row_cycles(), 2);
        let (sums, checks) = Design::sum_over(all, cost, context, |samples, sums| {
            let (mut scores, mut entering) = (memory::zeros(classes)?, Vec::new());
            for part in samples.chunks_mut(256) {
                context.check()?;
                dispatch!(context.simd.level, simd => for sample in part {
                    for (class, score) in scores.iter_mut().enumerate() {
                        *score = sample.score(simd, design, weights, class);
                    }
                    let own = scores[sample.class];
                    sample.candidates.retain(|it| it.share > 0.0 || keeps_all);
                    let mut least = f64::INFINITY;
                    for held in &mut sample.candidates {
                        held.score = std::mem::replace(&mut scores[held.class], f64::NEG_INFINITY);
                        least = if held.share > 0.0 { least.min(held.score) } else { least };
                    }
                    // Ties, as at w = 0, go to other classes for each sample.
                    let rotated = (0..classes).map(|at| (at + sample.row) % classes);
                    entering.clear();
                    entering.extend(rotated.filter(|&class| scores[class] > least - radius));
                    entering.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
                    let candidate = |&class: &usize| Candidate { class, score: scores[class], ..Candidate::default() };
                    sample.candidates.extend(entering.iter().take(ENTERING).map(candidate));
                    let (cost, top) = (c * sample.weight, sample.top_score());
                    sums[0] += cost * (top.max(own) - own);
                    sums[1] += cost * (sample.gap(|it| it.share) + (top.max(own) - top));
                });
            }
            Ok(())
        })?;
        checks.into_iter().collect::<Result<()>>().map(|()| [sums[0], sums[1]])
    }

    /// Maximises the dual over each sample's p in turn, until the candidates' gap is about `aim`.
    /// Returns false if it crawls.
    fn descend(&mut self, aim: f64, rule: &mut Stopping) -> Result<bool> {
        let (design, c, weights) = (self.design, self.samples.c, &mut self.weights[..]);
        let count = self.samples.all.len();
        let contested = self.samples.all.iter_mut().filter(|it| it.candidates.len() > 1);
        let mut order: Vec<_> =
            contested.map(|it| (design.row(it.row).squared_norm(), it)).collect();
        let (mut random, first) =
            (fastrand::Rng::with_seed(rule.report.iterations), rule.report.iterations);
        for pass in 1..=CRAWLING_PASSES {
            random.shuffle(&mut order);
            let mut gap = 0.0;
            for part in order.chunks_mut(1024) {
                self.context.check()?;
                dispatch!(self.context.simd.level, simd => for (norm, sample) in part {
                    let cost = c * sample.weight;
                    sample.update_scores(simd, design, weights);
                    gap += cost * sample.gap(|it| it.share);
                    let step = (cost * *norm).max(1e-100).recip();
                    project(&mut sample.candidates, |it| it.share + step * it.score);
                    for it in &sample.candidates {
                        sample.add_to(design, weights, it.class, cost * (it.share - it.next));
                    }
                    sample.candidates.iter_mut().for_each(|it| it.share = it.next);
                });
            }
            rule.report.iterations = first + (pass * order.len()).div_ceil(count.max(1)) as u64;
            if gap <= aim || rule.limit().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
