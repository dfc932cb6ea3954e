//! The augmented Lagrangian of Crammer and Singer's problem, minimised by Newton's method.
//!
//! A sample's p is the projection of multipliers + scores / width onto the simplex. On its support
//! S, the sample adds (cost / width) (I - 11'/|S|) times x x' to the Hessian.

use fearless_simd::dispatch;

use super::{CrammerSinger, Sample, project};
use crate::error::Result;
use crate::linear::conjugate_gradient::{conjugate_gradient, dot};
use crate::linear::design::Design;
use crate::linear::newton::{Schedule, add_outer_products, gram_diagonal};
use crate::linear::stopping::Stopping;
use crate::runtime::{Context, Strategy, add_scaled, memory};
use crate::solver::Cholesky;

/// Up to this many weights in all, a Cholesky factor is the preconditioner, and else the diagonal.
const FACTORISED_WEIGHTS: usize = 1500;
const STEPS_BETWEEN_CHECKS: usize = 60;

/// A sample whose p has several classes: its row, its curvature, and those classes.
type Free = (u32, f64, Vec<usize>);

impl CrammerSinger<'_> {
    /// Updates the multipliers until the candidates' duality gap is at most `aim`.
    pub(super) fn newton(&mut self, aim: f64, rule: &mut Stopping) -> Result<()> {
        let simd = self.context.simd;
        self.context.record("linear_newton");
        if self.schedule.width == 0.0 {
            self.schedule = self.first_schedule();
        }
        let mut pull = self.pull()?;
        for _ in 0..STEPS_BETWEEN_CHECKS {
            let (change, [sample_gap, proximal_term]) = self.smooth()?;
            let pairs = pull.iter().zip(&change).zip(&*self.weights);
            let descent: Vec<f64> =
                pairs.map(|((pull, change), weight)| pull + change - weight).collect();
            let is_solved = sample_gap + 0.5 * dot(&descent, &descent, simd) <= aim;
            if is_solved || rule.limit().is_some() {
                break;
            }
            rule.report.iterations += 1;

            let step = self.direction(&descent, rule)?;
            let promise = 0.5 * dot(&step, &descent, simd);
            if self.schedule.is_due(promise, proximal_term) && sample_gap > 0.7 * aim {
                self.adopt_multipliers();
                add_scaled(&mut pull, 1.0, &change);
                self.schedule.narrow();
            } else if promise > 1e-20 * aim {
                let length = self.step_length(&step, -2.0 * promise)?;

                add_scaled(self.weights, length, &step);
            } else {
                break;
            }
        }
        self.smooth()?;
        self.adopt_multipliers();
        Ok(())
    }

    fn first_schedule(&self) -> Schedule {
        let all = self.samples.all.iter();
        let others =
            all.flat_map(|sample| sample.candidates.iter().filter(|it| it.class != sample.class));
        let shares = others.map(|it| it.share).filter(|&share| share > 0.0);
        let (sum, count) =
            shares.fold((0.0, 0.0), |(sum, count), share| (sum + share, count + 1.0));
        Schedule::warm(1.0, if sum > 0.0 { sum / count } else { 1.0 })
    }

    fn adopt_multipliers(&mut self) {
        let candidates = self.samples.all.iter_mut().flat_map(|sample| &mut sample.candidates);
        candidates.for_each(|it| it.share = it.next);
    }

    /// Sets each `next` to its p. Returns the change in the weights that those give, beside the
    /// multipliers', with the samples' gap and the proximal term.
    fn smooth(&mut self) -> Result<(Vec<f64>, [f64; 2])> {
        let Self { design, schedule: Schedule { width, .. }, context, .. } = *self;
        let (c, weights) = (self.samples.c, &self.weights[..]);
        let cost = (4.0 * design.row_cycles(), weights.len());
        let (change, gaps) = Design::sum_over(
            &mut self.samples.all,
            cost,
            context,
            |samples, change| {
                let [mut gap, mut proximal_term] = [0.0; 2];
                dispatch!(context.simd.level, simd => for sample in samples {
                if sample.candidates.len() > 1 {
                    sample.update_scores(simd, design, weights);
                }
                project(&mut sample.candidates, |it| it.share + it.score / width);
                gap += c * sample.weight * sample.gap(|it| it.next);
                for it in &sample.candidates {
                proximal_term += 0.5 * width * c * sample.weight * (it.share - it.next).powi(2);
                    sample.add_to(design, change, it.class, c * sample.weight * (it.share - it.next));
                }
                        });
                [gap, proximal_term]
            },
        )?;
        Ok((change, [0, 1].map(|at| gaps.iter().map(|sums| sums[at]).sum())))
    }

    fn direction(&self, descent: &[f64], rule: &Stopping) -> Result<Vec<f64>> {
        let Self { design, context, .. } = *self;
        let support = |sample: &Sample| {
            let classes = sample.candidates.iter().filter(|it| it.next > 0.0).map(|it| it.class);
            let curvature = self.samples.c * sample.weight / self.schedule.width;
            (classes.clone().count() > 1).then(|| (sample.row as u32, curvature, classes.collect()))
        };
        let mut free: Vec<Free> = self.samples.all.iter().filter_map(support).collect();
        let (width, size) = (design.width(), descent.len());
        let factorises =
            size <= FACTORISED_WEIGHTS && context.choose(Strategy::HessianCholesky, true);
        let factor = if factorises { factorise(design, &free, size, context)? } else { None };
        // The same for every class, so that the classes' weights go on summing to 0.
        let share = 0.01 * width as f64 / size as f64;
        let mut terms: Vec<_> =
            free.iter().filter(|_| factor.is_none()).map(|it| (it.0, share * it.1)).collect();
        let mut diagonal = gram_diagonal(design, &mut terms, context)?;
        diagonal.iter_mut().for_each(|entry| *entry += 1.0);
        let precondition = |residual: &[f64]| match &factor {
            Some(factor) => factor.solve(residual.to_vec(), context.simd),
            None => residual.iter().zip(diagonal.iter().cycle()).map(|(a, b)| a / b).collect(),
        };
        let multiply = |vector: &[f64]| {
            let cost = (5.0 * design.row_cycles(), size);
            let (mut product, _) = Design::sum_over(&mut free, cost, context, |free, sums| {
                let mut rates = Vec::new();
                dispatch!(context.simd.level, simd => for (row, curvature, classes) in &*free {
                    let row = design.row(*row as usize);
                    rates.clear();
                    for class in classes {
                        rates.push(row.dot(simd, &vector[class * width..][..width]));
                    }
                    let mean = rates.iter().sum::<f64>() / rates.len() as f64;
                    for (class, rate) in classes.iter().zip(&rates) {
                        row.add_to(&mut sums[class * width..][..width], curvature * (rate - mean));
                    }
                });
            })?;
            add_scaled(&mut product, 1.0, vector);
            Ok((rule.limit() != Some(crate::Stop::MaxTime)).then_some(product))
        };
        let (mut step, mut residual) = (memory::zeros(size)?, descent.to_vec());
        conjugate_gradient((&mut step, &mut residual), 0.05, multiply, precondition, context.simd)?;
        Ok(step)
    }

    /// Nearly the minimum along `step`, on which the slope starts at `first_slope`.
    fn step_length(&mut self, step: &[f64], first_slope: f64) -> Result<f64> {
        let Self { design, schedule: Schedule { width, .. }, context, .. } = *self;
        let (c, size) = (self.samples.c, design.width());
        let mut contested: Vec<_> =
            (self.samples.all.iter_mut()).filter(|it| it.candidates.len() > 1).collect();
        let cost = (3.0 * design.row_cycles(), 1);
        // A sample whose p is the same corner at both ends of the step adds nothing to the slope.
        let (start, _) = Design::sum_over(&mut contested, cost, context, |samples, sum| {
            dispatch!(context.simd.level, simd => for sample in samples {
                for it in &mut sample.candidates {
                    it.rate = design.row(sample.row).dot(simd, &step[it.class * size..][..size]);
                }
                let corner = sample.candidates.iter().position(|it| it.next == 1.0);
                let slope: f64 = sample.candidates.iter().map(|it| it.next * it.rate).sum();
                project(&mut sample.candidates, |it| it.share + (it.score + it.rate) / width);
                sample.is_moving = corner.is_none_or(|at| sample.candidates[at].next != 1.0);
                sum[0] += if sample.is_moving { c * sample.weight * slope } else { 0.0 };
            });
        })?;
        contested.retain(|sample| sample.is_moving);
        let curvature = dot(step, step, context.simd);
        let mut slope_at = |length: f64| {
            let (sum, _) =
                Design::sum_over(&mut contested, (100.0, 1), context, |samples, sum| {
                    for Sample { candidates, weight, .. } in samples.iter_mut().map(|it| &mut **it)
                    {
                        project(candidates, |it| it.share + (it.score + length * it.rate) / width);
                        sum[0] += c
                            * *weight
                            * candidates.iter().map(|it| it.next * it.rate).sum::<f64>();
                    }
                })?;
            Result::Ok(first_slope + length * curvature + (sum[0] - start[0]))
        };
        // Regula falsi, kept from the ends of its bracket so that neither end can stand still.
        let (mut low, mut high) = ((0.0, first_slope), (1.0, slope_at(1.0)?));
        for _ in 0..40 {
            if high.1 <= -0.01 * first_slope {
                return Ok(high.0);
            } else if low.1 >= 0.05 * first_slope {
                break;
            }
            let length = low.0 + (high.0 - low.0) * (low.1 / (low.1 - high.1)).clamp(0.1, 0.9);
            let slope = slope_at(length)?;
            *if slope < 0.0 { &mut low } else { &mut high } = (length, slope);
        }
        Ok(low.0)
    }
}

/// The Cholesky factor of the Hessian, unless rounding leaves it none.
fn factorise(
    design: &Design<'_>,
    free: &[Free],
    size: usize,
    context: Context<'_>,
) -> Result<Option<Cholesky>> {
    let (width, classes) = (design.width(), size / design.width());
    // The Hessian is a graph's Laplacian, with a matrix on the edge between each two classes.
    let mut edges = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (row, curvature, support) in free {
        for pair in support
            .iter()
            .flat_map(|&a| support.iter().filter(move |&&b| b < a).map(move |&b| (a, b)))
        {
            edges.entry(pair).or_default().push((*row, curvature / support.len() as f64));
        }
    }
    let mut blocks = vec![Vec::new(); classes * classes];
    for ((a, b), mut terms) in edges {
        let mut gram = memory::zeros(width * width)?;
        let count = terms.len();
        add_outer_products(&mut gram, design, (&mut terms, count), |term| Some(*term), context)?;
        for (block, sign) in
            [(a * classes + a, 1.0), (b * classes + b, 1.0), (a * classes + b, -1.0)]
        {
            blocks[block].resize(gram.len(), 0.0);
            add_scaled(&mut blocks[block], sign, &gram);
        }
    }
    let entry = |i: usize, j: usize| {
        let (row, column) = (i % width, j % width);
        let block = &blocks[i / width * classes + j / width];
        let value = block.get(row.max(column) * width + row.min(column)).copied().unwrap_or(0.0);
        if i == j { 1.0 + (1.0 + 1e-13) * value } else { value }
    };
    Cholesky::new(size, entry, context)
}
