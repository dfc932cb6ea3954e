//! The units in which a grid of parameters is laid out.

use crate::data::{Index, Row, SampleId};
use crate::error::Result;
use crate::kernel::{Gram, Kernel, Origin};
use crate::runtime::{Context, Execution};
use crate::train::{Dataset, Formulation, Gamma, Params, TrainingSet};

/// The most samples that a variance is measured on.
const VARIANCE_SAMPLES: usize = 256;

/// What [`Gamma::Scale`] stands for with this kernel: the natural centre of a grid of gammas.
pub fn scale_gamma(params: &Params, data: &Dataset<'_>, execution: Execution<'_>) -> Result<f64> {
    let params = Params { gamma: Gamma::Scale, ..params.clone() };
    with_kernel(&params, data, execution, |kernel, _, _| Ok(kernel.gamma))
}

/// The weighted samples' variance in feature space, estimated from a few hundred of them. To
/// multiply the kernel by a factor is to multiply C by it, so C's natural unit is 1 over this.
pub fn kernel_variance(
    params: &Params,
    data: &Dataset<'_>,
    execution: Execution<'_>,
) -> Result<f64> {
    with_kernel(params, data, execution, |kernel, set, context| {
        let drawn = set.ids.keys().step_by(set.ids.len().div_ceil(VARIANCE_SAMPLES));
        let (ids, weights): (Vec<SampleId>, Vec<f64>) =
            drawn.map(|row| (set.ids[row], set.own_weights[row])).unzip();
        let gram = Gram::new((kernel, Origin::Free), data.samples, &ids, context)?;
        let matrix = gram.exact_submatrix(&Vec::from_iter(Row::all(ids.len())), context)?;
        let total: f64 = weights.iter().sum();
        let mean = |values: &mut dyn Iterator<Item = f64>| {
            values.zip(&weights).map(|(value, weight)| weight / total * value).sum::<f64>()
        };
        // The mean of K(x, x), less the mean of K(x, z).
        let lines = matrix.chunks(ids.len()).enumerate();
        let variance =
            mean(&mut lines.map(|(at, line)| line[at] - mean(&mut line.iter().copied())));
        let size = mean(&mut matrix.iter().step_by(ids.len() + 1).map(|value| value.abs()));
        // Samples that are all alike leave only rounding.
        Ok(if variance.abs() > 1e-12 * size { variance.abs() } else { 0.0 })
    })
}

fn with_kernel(
    params: &Params,
    data: &Dataset<'_>,
    execution: Execution<'_>,
    measure: impl FnOnce(Kernel, &TrainingSet, Context<'_>) -> Result<f64> + Send,
) -> Result<f64> {
    params.validate()?;
    let set = TrainingSet::new(data, Formulation::OneClass { nu: 1.0 })?;
    let cycles = data.samples.features().map_or(0, |matrix| matrix.stored());
    execution.run(cycles as f64, |context| {
        let weights = set.weights_by_sample(data.samples.count());
        let (kernel, _) = params.resolve_kernel(data.samples, &weights, context)?;
        measure(kernel, &set, context)
    })
}
