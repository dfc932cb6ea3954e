//! Training under `max_time`.
//!
//! Half way through its iterations, a large fit predicts worse than a finished fit on a subsample.
//! So the sample grows in stages, each starting from the last, and there is always a finished model
//! to return. Once the whole fit is seen to have time, it runs as it would without a limit.

use std::time::Instant;

use typed_index_collections::TiVec;

use super::{
    DecisionFunction, Fitted, Formulation, Report, Start, Subproblem, Trainer, TrainingSet,
    warm_start,
};
use crate::data::{Member, Row};
use crate::error::Result;
use crate::solver::{KktBounds, Settings, Stop, golden_hash};

/// Samples in the first stage's average problem.
const FIRST_STAGE: f64 = 64.0;
/// The whole fit is tried once its predicted time is below this share of the time left, or below
/// the second share after a stage on an eighth of the samples, which predicts it better.
const SURE_FIT: f64 = 0.05;
const LIKELY_FIT: f64 = 0.7;
/// A stage that grows by less gains too little to be begun.
const LEAST_GROWTH: f64 = 1.1;
/// Samples outside a stage that its KKT gap on the whole problem is estimated from.
const GAP_SAMPLES: usize = 256;
/// An unfinished solve of the whole problem is better than a stage once its gap is below this.
const USABLE_GAP: f64 = 0.5;

/// Each subproblem's best function by the `deadline`.
pub(super) fn fit_by(
    trainer: &Trainer<'_>,
    deadline: Instant,
    earlier: Option<&[Fitted]>,
) -> Result<Vec<Fitted>> {
    trainer.context.report_deadline(deadline);
    let (set, ranks) = (trainer.set, ranks(trainer.set));
    let classes = if set.decoder.has_outputs() { 2 } else { set.classes.len().max(2) };
    let average = 2.0 * set.ids.len() as f64 / classes as f64;
    // A resumed fit goes on from the stage that its support vectors came from.
    let terms = earlier.unwrap_or_default().iter().flat_map(|fitted| &fitted.terms);
    let mut share =
        (FIRST_STAGE / average).max(1.5 * terms.map(|term| ranks[term.0]).fold(0.0, f64::max));
    let (mut best, mut has_time) = (None::<Vec<Fitted>>, false);
    while share <= 0.75 && !has_time {
        let (begun, previous) = (Instant::now(), best.as_deref().or(earlier));
        let stage = Stage { trainer, ranks: &ranks, share, follows_stage: best.is_some() };
        let fit = |index, scope| {
            stage.fit(&set.subproblem(scope), previous.map(|all: &[Fitted]| &all[index]))
        };
        let fitted = trainer.for_each_scope(previous, fit)?;
        let left = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        if left == 0.0 {
            return Ok(fitted);
        }
        best = Some(fitted);
        // The time of a fit grows about as the square of its samples.
        let affordable = share * (left / begun.elapsed().as_secs_f64()).sqrt();
        has_time = affordable.powi(2) * if share < 0.125 { SURE_FIT } else { LIKELY_FIT } > 1.0;
        // Rather than a last stage that cannot finish, the largest that can.
        share = if affordable < 3.0 * share {
            (0.85 * affordable).max(LEAST_GROWTH * share)
        } else {
            2.0 * share
        };
    }
    let latest = best.as_deref().or(earlier);
    trainer.for_each_scope(latest, |index, scope| {
        let fitted =
            trainer.fit(scope, if has_time { earlier } else { latest }.map(|all| &all[index]))?;
        let is_usable = fitted.report.stop != Stop::MaxTime || fitted.report.gap < USABLE_GAP;
        Ok(best.as_ref().filter(|_| !is_usable).map_or(fitted, |all| all[index].clone()))
    })
}

/// Each row's place in a shuffle of its class, from 0 to 1.
fn ranks(set: &TrainingSet) -> TiVec<Row, f64> {
    let mut ranks = TiVec::from(vec![0.0; set.ids.len()]);
    for mut rows in set.classes.iter().cloned() {
        rows.sort_unstable_by_key(|row| golden_hash(row.0));
        rows.iter()
            .enumerate()
            .for_each(|(place, &row)| ranks[row] = place as f64 / rows.len() as f64);
    }
    ranks
}

/// A fit on the rows whose rank is below `share`.
struct Stage<'a> {
    trainer: &'a Trainer<'a>,
    ranks: &'a TiVec<Row, f64>,
    share: f64,
    /// Whether the previous functions are a stage's, and not an earlier fit's.
    follows_stage: bool,
}

impl Stage<'_> {
    /// This stage's function; or the previous stage's, if time runs out.
    fn fit(&self, whole: &Subproblem, previous: Option<&Fitted>) -> Result<Fitted> {
        let Trainer { params, backend, settings, context, .. } = *self.trainer;
        let formulation = params.formulation;
        if let Some(value) = self.trainer.set.constant_value(formulation, whole) {
            return Ok(Fitted::constant(formulation, value));
        }
        let ranked = |of: &Subproblem, ranks: std::ops::Range<f64>| -> Vec<Member> {
            of.rows.keys().filter(|&member| ranks.contains(&self.ranks[of.rows[member]])).collect()
        };
        // The next few samples have no weight, and show how far this is from the whole optimum.
        let end = self.share + (self.share / 4.0).min(GAP_SAMPLES as f64 / whole.len() as f64);
        let probed = whole.subset(&ranked(whole, 0.0..end));
        let part = probed.without(&ranked(&probed, self.share..end));
        // A rare label may be absent so far.
        if let Some(sign) = formulation.constant_solution(&part) {
            return Ok(Fitted::unbegun(formulation, sign));
        }

        let start = previous
            .map(|fitted| fitted.start_for(formulation, &part, context))
            .unwrap_or_default();
        let rough = Settings {
            max_iter: settings.max_iter,
            deadline: settings.deadline,
            ..warm_start::ROUGH
        };
        let function = formulation.fit(
            &part,
            &mut *backend.solver(&part.rows.raw),
            Start::near(&start),
            rough,
            context.silent(),
        )?;
        let (previous, terms) = (previous.filter(|_| self.follows_stage), function.terms(&part));
        let gap = match (function.report.stop, previous) {
            (Stop::MaxTime, Some(previous)) => return Ok(previous.clone()),
            (Stop::MaxTime, None) => function.report.gap,
            _ => gap_on(formulation, &probed, &function)?,
        };
        context.report(|progress| (progress.gap, progress.support_vectors) = (gap, terms.len()));
        let steps = function.report.steps + previous.map_or(0, |fitted| fitted.report.steps);
        Ok(Fitted {
            report: Report { stop: Stop::MaxTime, gap, steps, ..function.report },
            ..Fitted::new(terms, &function)
        })
    }
}

/// The KKT gap of `function` on a subproblem with the same rows as its own, but more weights.
fn gap_on(
    formulation: Formulation,
    subproblem: &Subproblem,
    function: &DecisionFunction,
) -> Result<f64> {
    let (mut problem, mut bounds) =
        (formulation.problem(subproblem, || Ok(1.0))?, KktBounds::default());
    let scale = if let Formulation::NuSvc { .. } = formulation { function.report.c } else { 1.0 };
    let samples = function.state.coefficients.iter().zip(&function.state.kb);
    for (variables, (b, kb)) in problem.variables.raw.chunks_mut(problem.per_member).zip(samples) {
        for variable in variables {
            variable.advance(b / scale);
            bounds.include(variable.group, variable.sets(), variable.gradient(kb / scale));
        }
    }
    Ok(bounds.gap() / bounds.gap_unit(problem.scale))
}
