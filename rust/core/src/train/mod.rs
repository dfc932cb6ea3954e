//! Training: from a data set and parameters to a model.

mod assemble;
mod backend;
mod calibrate;
mod calibration_curves;
mod decision_function;
mod folds;
mod formulation;
mod params;
mod subproblem;
mod time_limit;
mod trainer;
mod training_set;
pub(crate) mod warm_start;

pub(crate) use assemble::{FeatureSpace, Fitted, assemble};
pub(crate) use backend::{Backend, LocalBackend, map_jobs};
pub(crate) use calibration_curves::fit_sigmoid;
pub use decision_function::Report;
pub(crate) use decision_function::{DecisionFunction, Start};
pub use folds::deal_folds;
pub use formulation::Formulation;
pub use params::{Gamma, Outputs, Params};
pub(crate) use subproblem::Subproblem;
pub(crate) use trainer::Trainer;
pub use training_set::Dataset;
pub(crate) use training_set::{STATE_BYTES, TrainingSet, check_column};

use crate::error::{Error, Result};
use crate::kernel::Gram;
use crate::matrix::KernelStore;
use crate::model::Model;
use crate::runtime::{Execution, Phase};
use crate::solver::Stop;

/// A trained model, and how its training went.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// One for each decision function.
    pub reports: Vec<Report>,
}

impl Fit {
    /// See [`Model::output`].
    pub fn output(&self, index: usize) -> Result<Self> {
        let reports = self.reports.get(index).copied().into_iter().collect();
        Ok(Self { model: self.model.output(index)?, reports })
    }
}

impl Params {
    /// Trains a model on every core.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Fit> {
        self.fit_with(data, None, Execution::default())
    }

    /// Trains a model, starting from an `earlier` fit on the same samples or on the first of them.
    /// The start changes the time taken, not the optimum.
    pub fn fit_with(
        &self,
        data: &Dataset<'_>,
        earlier: Option<&Fit>,
        execution: Execution<'_>,
    ) -> Result<Fit> {
        let settings = self.settings();
        self.validate()?;
        let set = TrainingSet::with_outputs(data, self.formulation, self.outputs)?;
        execution.run(set.fit_cycles(data.samples), |context| {
            let (samples, ids) = (data.samples, &set.ids.raw);
            let (kernel, features) = context.timed(Phase::Prepare, || {
                self.resolve_kernel(samples, &set.weights_by_sample(samples.count()), context)
            })?;
            // It takes the matrix, so that its memory is free before the model is assembled.
            let train = |gram: Gram<'_>| {
                let fitted = KernelStore::open_shared(
                    &gram,
                    self.cache_size,
                    set.decoder.outputs(),
                    context,
                    |store| {
                        let backend = &LocalBackend(store);
                        if earlier.is_none() && settings.deadline.is_none() {
                            backend.prepare(&set, context)?;
                        }
                        Trainer { params: self, set: &set, backend, settings, context }
                            .fit_all(earlier)
                    },
                );
                fitted.map(|fitted| (fitted, gram.moved_origin().cloned()))
            };
            // A time limit could not cut one product short.
            let held = || match settings.deadline {
                None => Gram::of_short_fat(kernel, samples, ids, context),
                Some(_) => Ok(None),
            };
            let outcome = context.timed(Phase::Prepare, held)?.and_then(|gram| {
                let is_final = !gram.shape.is_provisional;
                Some(train(gram)).filter(|outcome| is_final || !lacks_digits(outcome))
            });
            let (fitted, origin) = outcome.unwrap_or_else(|| {
                let encode =
                    || Gram::new((kernel, self.formulation.origin()), samples, ids, context);
                train(context.timed(Phase::Prepare, encode)?)
            })?;
            let space = FeatureSpace { kernel, features, origin: origin.as_ref() };
            let select_rows =
                |support: &[u32]| samples.features()?.select_rows_in(support, context);
            context.timed(Phase::Assemble, || {
                assemble((&set, &set.decoder), fitted, space, select_rows, context)
            })
        })
    }
}

/// Whether a fit ended in a way that kernel values with more digits could change.
fn lacks_digits<Rest>(outcome: &Result<(Vec<Fitted>, Rest)>) -> bool {
    match outcome {
        Ok((all, _)) => {
            all.iter().any(|it| !matches!(it.report.stop, Stop::Converged | Stop::MaxIter))
        }
        Err(error) => matches!(error, Error::NotSeparable | Error::Overflow),
    }
}
