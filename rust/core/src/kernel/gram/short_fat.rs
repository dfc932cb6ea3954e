//! All of K at once for a short, fat X: few rows, and more columns than rows.
//!
//! Nearly every row is then a free support vector, which the float64 check would have to compute
//! anyway. So K comes from one symmetric float64 product XX'. Nothing is encoded, and nothing needs a
//! second look.

use super::{DotProducts, Gram, Listed, Norms, Values};
use crate::data::{Matrix, SampleId, Samples};
use crate::error::Result;
use crate::kernel::{DataShape, Kernel, Source};
use crate::runtime::{Context, Strategy};

/// With more rows, a fit that has few support vectors would be quicker without all of K.
const MOST_ROWS: usize = 2048;
/// The linear kernel's check costs little, so with more rows it gains by a coarser K.
const MOST_LINEAR_ROWS: usize = 512;

impl Gram<'static> {
    /// The kernel matrix of the listed samples, if they are short and fat and need no centring.
    pub fn of_short_fat(
        kernel: Kernel,
        samples: Samples<'_>,
        ids: &[SampleId],
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let is_product = kernel.traits().is_of_dot_product() && !kernel.traits().is_given;
        let (Samples::Matrix(matrix), true) = (samples, is_product) else {
            return Ok(None);
        };
        let (listed, rows, width) = (Listed(matrix, ids), ids.len(), matrix.columns());
        let most = if kernel.traits().is_linear { MOST_LINEAR_ROWS } else { MOST_ROWS };
        let is_fat = rows <= most && width > rows;
        if !context.choose(Strategy::ShortFatProduct, is_fat && listed.are_long()) {
            return Ok(None);
        }
        let dots = DotProducts::new(listed, None, context)?;
        let squared_norms = Vec::from_iter((0..rows).map(|row| dots.get(row, row)));
        let Some(norms) = Norms::new(kernel, &squared_norms) else { return Ok(None) };
        let values = Matrix::dense(rows, rows, dots.kernel_values(kernel, [&norms; 2], context)?)?;
        context.record("in_held");
        let shape = DataShape {
            source: Source::Held,
            rows,
            width,
            density: width as f64,
            is_psd: kernel.is_psd() == Some(true),
            is_provisional: kernel.traits().is_linear,
            ..DataShape::default()
        };
        Ok(Some(Self { values: Values::Held(values, norms.error_scales), shape }))
    }
}
