//! Solving one subproblem many times over, each time with other samples held out.

use crate::data::{Member, Row};
use crate::error::Result;
use crate::runtime::{Context, Precision, Strategy};
use crate::solver::{Settings, Solver, Stop};
use crate::train::{DecisionFunction, Formulation, LocalBackend, Start, Subproblem, warm_start};

/// What the solves on one kernel matrix share.
#[derive(Clone, Copy)]
pub(super) struct Refitter<'a, 'c> {
    pub backend: LocalBackend<'a>,
    pub context: Context<'c>,
}

impl Refitter<'_, '_> {
    /// Solves `subproblem` to the tolerance. It checks the gap in float64 only where that matters.
    pub fn refit(
        &self,
        (formulation, subproblem): (Formulation, &Subproblem),
        solver: &mut dyn Solver,
        start: Option<Start<'_>>,
        settings: Settings,
    ) -> Result<DecisionFunction> {
        if let Formulation::NuSvc { .. } = formulation {
            formulation.check_feasible(&subproblem.class_weights())?;
        }
        // At a fixed C a classifier's scale is 1, so float32's error compares with the tolerance.
        let verify =
            !matches!(formulation, Formulation::Svc { .. } | Formulation::SquaredSvc { .. });
        // A guess is a poor model until it is corrected, which a time limit may not allow.
        let start = start.or(settings.deadline.map(|_| Start::default()));
        let function = warm_start::fit(
            (&self.backend, solver),
            (formulation, subproblem),
            start,
            Settings { verify, ..settings },
            self.context,
        )?;
        if verify || function.report.stop != Stop::Converged || is_accurate(&function, settings) {
            return Ok(function);
        }
        let settings = Settings { max_iter: settings.max_iter - function.report.steps, ..settings };
        formulation.fit(subproblem, solver, Start::at(&function.state), settings, self.context)
    }

    /// The decision values of these members.
    pub fn decisions(
        &self,
        (subproblem, function): (&Subproblem, &DecisionFunction),
        members: &[Member],
        settings: Settings,
    ) -> Result<Vec<f64>> {
        if is_accurate(function, settings) {
            return Ok(members.iter().map(|&member| function.value(member)).collect());
        }
        self.evaluate(
            (subproblem, function),
            &Vec::from_iter(members.iter().map(|&member| subproblem.rows[member])),
        )
    }

    /// The decision values of any rows, computed afresh in float64.
    pub fn evaluate(
        &self,
        (subproblem, function): (&Subproblem, &DecisionFunction),
        rows: &[Row],
    ) -> Result<Vec<f64>> {
        let (vectors, weights): (Vec<Row>, Vec<f64>) =
            function.terms(subproblem).into_iter().unzip();
        let mut values = vec![function.intercept; rows.len()];
        self.backend.0.add_product(
            Precision::F64,
            (&vectors, &weights),
            rows,
            &mut values,
            self.context,
        )?;
        Ok(values)
    }
}

/// Refits read the solver's own decision values, for which 16-bit integers are too coarse.
pub(super) fn for_refits(mut context: Context<'_>) -> Context<'_> {
    context.choices.overrides = context.choices.overrides.with(Strategy::Int16, false);
    context
}

/// Whether the solver's own Kb is good to within the tolerance.
fn is_accurate(function: &DecisionFunction, settings: Settings) -> bool {
    function.report.stop != Stop::MaxTime && function.state.error_estimate() < settings.tol
}
