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
pub use decision_function::Report;
pub(crate) use decision_function::{DecisionFunction, Start};
pub use folds::deal_folds;
pub use formulation::Formulation;
pub use params::{Gamma, Params};
pub(crate) use subproblem::Subproblem;
pub(crate) use trainer::Trainer;
pub use training_set::Dataset;
pub(crate) use training_set::{STATE_BYTES, TrainingSet, check_column};

use crate::error::Result;
use crate::kernel::Gram;
use crate::matrix::KernelStore;
use crate::model::Model;
use crate::runtime::{Execution, Phase};

/// A trained model, and how its training went.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// One for each decision function.
    pub reports: Vec<Report>,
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
        let set = TrainingSet::new(data, self.formulation)?;
        execution.run(set.fit_cycles(data.samples), |context| {
            let (kernel, features, gram) = context.timed(Phase::Prepare, || -> Result<_> {
                let (kernel, features) = self.resolve_kernel(
                    data.samples,
                    &set.weights_by_sample(data.samples.count()),
                    context,
                )?;
                Ok((
                    kernel,
                    features,
                    Gram::new(
                        (kernel, self.formulation.origin()),
                        data.samples,
                        &set.ids.raw,
                        context,
                    )?,
                ))
            })?;
            let fitted = KernelStore::open(&gram, self.cache_size, context, |store| {
                let backend = &LocalBackend(store);
                if earlier.is_none() && settings.deadline.is_none() {
                    backend.prepare(&set, context)?;
                }
                Trainer { params: self, set: &set, backend, settings, context }.fit_all(earlier)
            })?;
            let space = FeatureSpace { kernel, features, origin: gram.moved_origin() };
            let select_rows =
                |support: &[u32]| data.samples.features()?.select_rows_in(support, context);
            context.timed(Phase::Assemble, || {
                assemble((&set, &set.decoder), fitted, space, select_rows, context)
            })
        })
    }
}
