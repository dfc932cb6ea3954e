//! Training under `max_time`.
//!
//! Half way through its iterations, a large fit predicts worse than a finished fit on a subsample.
//! So the sample grows in stages, each starting from the last, and there is always a finished model
//! to return. Once the whole fit is seen to have time, it runs as it would without a limit.

use std::time::Instant;

use super::assemble::Outcome;
use super::formulation::{Start, Task};
use super::job::Job;
use super::{Report, start};
use crate::error::Result;
use crate::solver::{Settings, Stop, lot};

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

impl Job<'_> {
    /// Each pair's best outcome by the `deadline`.
    pub(super) fn solve_by(
        &self,
        deadline: Instant,
        earlier: Option<Vec<Outcome>>,
    ) -> Result<Vec<Outcome>> {
        self.context.report_deadline(deadline);
        let rows = self.roster.samples.len() as f64;
        let average = 2.0 * rows / self.roster.classes.len().max(2) as f64;
        let ranks = self.ranks();
        // A resumed fit goes on from the stage that its support vectors came from.
        let terms = earlier.iter().flatten().flat_map(|outcome| &outcome.terms);
        let reached = terms.map(|term| ranks[term.0 as usize]).fold(0.0, f64::max);
        let mut share = (FIRST_STAGE / average).max(1.5 * reached);
        let (mut best, mut has_stage, mut has_time) = (None, false, false);
        while share <= 0.75 && !has_time {
            let (begun, previous) = (Instant::now(), best.as_deref().or(earlier.as_deref()));
            let solve = |index, pair| {
                self.solve_stage(
                    &self.roster.task(pair),
                    (&ranks, share),
                    previous.map(|all: &[Outcome]| &all[index]),
                    has_stage,
                )
            };
            best = Some(self.for_each_pair(previous, solve)?);
            has_stage = true;
            let left = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
            if left == 0.0 {
                return Ok(best.unwrap_or_default());
            }
            // The time of a fit grows about as the square of its samples.
            let affordable = share * (left / begun.elapsed().as_secs_f64()).sqrt();
            let limit = if share < 0.125 { SURE_FIT } else { LIKELY_FIT };
            has_time = affordable.powi(2) * limit > 1.0;
            // Rather than a last stage that cannot finish, the largest that can.
            let is_last = affordable < 3.0 * share;
            share =
                if is_last { (0.85 * affordable).max(LEAST_GROWTH * share) } else { 2.0 * share };
        }
        let starts = if has_time || best.is_none() { &earlier } else { &best };
        let fallbacks = best.as_deref().or(earlier.as_deref());
        self.for_each_pair(fallbacks, |index, pair| {
            let outcome = self.solve(pair, starts.as_ref().map(|all| &all[index]))?;
            let is_usable = outcome.report.stop != Stop::MaxTime || outcome.report.gap < USABLE_GAP;
            Ok(best.as_ref().filter(|_| !is_usable).map_or(outcome, |all| all[index].clone()))
        })
    }

    /// Each row's place in a shuffle of its class, from 0 to 1. A stage has the ranks below its share.
    fn ranks(&self) -> Vec<f64> {
        let mut ranks = vec![0.0; self.roster.samples.len()];
        for mut rows in self.roster.rows_by_class() {
            rows.sort_unstable_by_key(|&row| lot(row));
            for (place, &row) in rows.iter().enumerate() {
                ranks[row as usize] = place as f64 / rows.len() as f64;
            }
        }
        ranks
    }

    /// One pair's fit on a share of its samples; or the `previous` stage's, if time runs out.
    fn solve_stage(
        &self,
        whole: &Task,
        (ranks, share): (&[f64], f64),
        previous: Option<&Outcome>,
        is_stage: bool,
    ) -> Result<Outcome> {
        let formulation = self.params.formulation;
        if let Some(sign) = whole.walkover(formulation) {
            return Ok(Outcome::walkover(formulation, sign));
        }
        // The next few samples have no weight, and show how far this is from the whole optimum.
        let end = share + (share / 4.0).min(GAP_SAMPLES as f64 / whole.rows.len() as f64);
        let rank = |task: &Task, place: usize| ranks[task.rows[place] as usize];
        let places: Vec<usize> =
            (0..whole.rows.len()).filter(|&place| rank(whole, place) < end).collect();
        let probed = whole.subset(&places);
        let outside: Vec<u32> = (0..places.len() as u32)
            .filter(|&place| rank(&probed, place as usize) >= share)
            .collect();
        let task = probed.without(&outside);

        let coefficients =
            previous.map(|outcome| outcome.start_for(&task, formulation)).unwrap_or_default();
        let start = Start { coefficients: &coefficients, known: None };
        let (max_iter, deadline) = (self.settings.max_iter, self.settings.deadline);
        let settings = Settings { max_iter, deadline, ..start::ROUGH };
        let mut solver = self.site.side_solver(&task.rows);
        let machine =
            formulation.fit(&task, &mut solver, start, settings, self.context.silent())?;
        if let Some(previous) =
            previous.filter(|_| is_stage && machine.report.stop == Stop::MaxTime)
        {
            return Ok(previous.clone());
        }
        let gap = match machine.report.stop {
            Stop::MaxTime => machine.report.gap,
            _ => formulation.gap_on(&probed, &machine)?,
        };
        let steps =
            machine.report.steps + previous.filter(|_| is_stage).map_or(0, |it| it.report.steps);
        let report = Report { stop: Stop::MaxTime, gap, steps, ..machine.report };
        let terms = task.terms(&machine);
        self.context
            .report(|progress| (progress.gap, progress.support_vectors) = (gap, terms.len()));
        Ok(Outcome { report, ..Outcome::new(terms, &machine) })
    }
}
