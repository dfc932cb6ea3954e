//! A model's first few labels, from its vectors as they are stored.
//!
//! Cross-validation uses each model once, on a few samples. With more columns than vectors, to
//! arrange them for prediction would take several times as long as that.

use std::sync::atomic::Ordering::Relaxed;

use super::Model;
use crate::data::{Index, Matrix, SampleId, all_finite};
use crate::error::Result;
use crate::kernel::{DotProducts, Listed, Norms};
use crate::runtime::{Context, Strategy, add_weighted};

/// With more samples, float32 repays the arranging (`prostate-first-labels`).
const MOST_SAMPLES: usize = 256;
/// A kernel value differs from that of encoded rows by far fewer epsilons than this for each column.
const EPSILONS: f64 = 64.0;
const TASK_SAMPLES: usize = 16;

impl Model {
    /// The samples' labels, if this way is the quicker and its rounding could change none of them.
    pub(super) fn first_labels(
        &self,
        samples: &Matrix<'_>,
        context: Context<'_>,
    ) -> Result<Option<Vec<f64>>> {
        let (parts, count) = (self.parts(), samples.rows());
        let (kernel, traits) = (parts.kernel, parts.kernel.traits());
        let is_possible = |vectors: &&Matrix<'_>| {
            let is_alike = vectors.columns() == samples.columns() && vectors.rows() * count > 0;
            is_alike && traits.is_of_dot_product() && !traits.is_linear
        };
        let Some(vectors) = parts.vectors.as_ref().filter(is_possible) else { return Ok(None) };
        let is_first = self.0.evaluator.get().is_none() && !self.0.is_used.swap(true, Relaxed);
        let is_small = count <= MOST_SAMPLES && vectors.rows() < vectors.columns();
        let pays = is_first && is_small && Listed(vectors, &[SampleId(0)]).are_long();
        if !context.choose(Strategy::FirstLabels, pays) {
            return Ok(None);
        }
        let ids = Vec::from_iter(SampleId::all(vectors.rows().max(count)));
        let [vectors, samples] = [vectors, samples].map(|it| Listed(it, &ids[..it.rows()]));
        let norms =
            |rows: Listed<'_>| rows.squared_norms(context).map(|it| Norms::new(kernel, &it));
        let (Some(vector_norms), Some(sample_norms)) = (norms(vectors)?, norms(samples)?) else {
            return Ok(None);
        };
        let dots = DotProducts::new(vectors, Some(samples), context)?;
        let values = dots.kernel_values(kernel, [&vector_norms, &sample_norms], context)?;

        let roundoff = EPSILONS * f64::EPSILON * samples.0.columns() as f64;
        let error_of = |terms: &[(u32, f64)]| {
            let scale =
                |&(vector, b): &(u32, f64)| b.abs() * vector_norms.error_scales[vector as usize];
            roundoff * terms.iter().map(scale).sum::<f64>()
        };
        let errors = Vec::from_iter(self.functions().map(error_of));
        let width = self.decoder().width();
        let parts = context.try_map_ranges(count, TASK_SAMPLES, |part| {
            let mut sums = vec![0.0; errors.len() * TASK_SAMPLES];
            for (terms, sums) in self.functions().zip(sums.chunks_mut(TASK_SAMPLES)) {
                let row = |&(vector, b): &(u32, f64)| {
                    (&values[vector as usize * count + part.start..], b)
                };
                add_weighted(&mut sums[..part.len()], terms.iter().map(row), context.simd);
            }
            let mut labels = vec![0.0; part.len() * width];
            for (lane, out) in labels.chunks_mut(width).enumerate() {
                let sums = sums[lane..].iter().step_by(TASK_SAMPLES).zip(&parts.intercepts);
                let decisions = Vec::from_iter(sums.map(|(sum, intercept)| sum + intercept));
                let scale = sample_norms.error_scales[part.start + lane];
                let scale = if all_finite(&decisions) { scale } else { f64::NAN };
                self.decoder().decode_if_sure(&decisions, |at| scale * errors[at], out);
            }
            Ok(labels)
        })?;
        let labels = Some(parts.concat()).filter(|labels| all_finite(labels));
        Ok(labels.inspect(|_| context.record("labels_in_place")))
    }
}
