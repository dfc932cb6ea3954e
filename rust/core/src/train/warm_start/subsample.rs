//! A fit on a random subsample. Where most support vectors end at their bound, its decision
//! function tells which they are.

use super::WarmStart;
use crate::data::Member;
use crate::error::Result;
use crate::runtime::{Context, Strategy};
use crate::solver::golden_hash;
use crate::train::{Formulation, Subproblem};

/// The subsample has one sample in so many.
const THINNING: u32 = 8;
/// The least shares of its samples, and of its support vectors, that are at their bound. With fewer,
/// more samples would change the function too much for it to be a guide (`magic`).
const BOUNDED_SAMPLES: f64 = 0.15;
const BOUNDED_SUPPORT: f64 = 0.4;
/// The share of its samples above which its support vectors are many (`cpu-c100`).
const MANY: f64 = 0.3;
/// A wrong support vector costs two rows of K, and a missed one only its own. So in C-SVC a sample
/// has to be this far inside the subsample's margin (`bank-balanced`).
const CAUTION: f64 = 0.2;

/// What the subsample says of the whole problem's support vectors.
pub(super) enum Outlook {
    /// With a start in which nearly every coefficient is zero or at its bound.
    MostlyBounded(Vec<f64>),
    ManyFree,
    Unknown,
}

pub(super) fn try_subsample(
    search: &WarmStart<'_>,
    whole: &Subproblem,
    context: Context<'_>,
) -> Result<Outlook> {
    let (formulation, plan) = (search.formulation, search.backend.plan());
    // A sum that is fixed away from zero needs some start, and any other would be arbitrary.
    let can_be_zero =
        !matches!(formulation, Formulation::NuSvc { .. } | Formulation::OneClass { .. });
    if !plan.tries_subsample(whole.len(), can_be_zero) {
        return Ok(Outlook::Unknown);
    }
    let drawn: Vec<Member> =
        whole.rows.keys().filter(|member| golden_hash(member.0) <= u32::MAX / THINNING).collect();
    let part = whole.subset(&drawn);
    let found = search.fit_roughly(&part, context)?;

    let support = found.iter().zip(&part.weights).filter(|(b, _)| **b != 0.0);
    let bounded =
        support.clone().filter(|(b, w)| b.abs() >= formulation.bound() * **w).count() as f64;
    let (support, samples) = (support.count() as f64, part.len() as f64);
    if can_be_zero && bounded <= (BOUNDED_SUPPORT * support).max(BOUNDED_SAMPLES * samples) {
        return Ok(if support > MANY * samples { Outlook::ManyFree } else { Outlook::Unknown });
    }
    if !context.choose(Strategy::SubsampleStart, true) {
        return Ok(Outlook::Unknown);
    }
    let mut kb = search.kb(whole, drawn.into_iter().zip(found), context)?;
    if matches!(formulation, Formulation::Svc { .. })
        && context.choose(Strategy::CautiousStart, true)
    {
        kb.iter_mut().zip(&whole.targets).for_each(|(kb, y)| *kb += CAUTION * y);
    }
    Ok(Outlook::MostlyBounded(formulation.problem(whole, || Ok(1.0))?.best_vertex(&kb)))
}
