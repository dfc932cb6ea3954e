//! Separate fits on regions of the data, as in Hsieh, Si and Dhillon (2014). An RBF kernel couples
//! distant samples weakly, so the regions' solutions together are near the whole one.

use super::Scout;
use crate::error::Result;
use crate::runtime::Context;
use crate::train::formulation::Task;

const LEAST_SAMPLES: usize = 6000;
/// The samples in a region, within these numbers of regions.
const REGION_SAMPLES: usize = 16_000;
const REGIONS: (usize, usize) = (8, 32);
/// The members whose mean in feature space stands for a region.
const DELEGATES: usize = 32;
/// With less contrast, as in text, each region fits the same function, and their sum overshoots.
const LEAST_CONTRAST: f64 = 1.2;

impl Scout<'_> {
    pub(super) fn by_regions(&self, task: &Task, context: Context<'_>) -> Result<Option<Vec<f64>>> {
        let len = task.rows.len();
        if len < LEAST_SAMPLES || !self.site.profile().is_radial {
            return Ok(None);
        }
        let count = (len / REGION_SAMPLES).clamp(REGIONS.0, REGIONS.1);
        let seeds: Vec<_> = (0..count).map(|region| vec![region * len / count]).collect();
        let (regions, contrast) = self.regroup(task, &self.regroup(task, &seeds)?.0)?;
        // Where most samples are like no seed, one region takes them all, and nothing is saved.
        if regions[0].len() > len / 2 || contrast < LEAST_CONTRAST {
            return Ok(None);
        }
        let solve = |(): &mut (), region: &Vec<usize>| {
            self.fit(&task.subset(region), &[], context.silent())
        };
        let solved = self.site.side_by_side(context.tracked()).map(&regions, || (), solve)?;
        let mut coefficients = vec![0.0; len];
        for (&place, b) in regions.iter().flatten().zip(solved.into_iter().flatten()) {
            coefficients[place] = b;
        }
        Ok(Some(coefficients))
    }

    /// A step of kernel k-means: each sample joins the region whose mean points most its way. The
    /// largest come first, and empty ones are left out. The contrast is the samples' likeness to
    /// their own region over that to an average one.
    fn regroup(&self, task: &Task, regions: &[Vec<usize>]) -> Result<(Vec<Vec<usize>>, f64)> {
        let likeness = |(): &mut (), region: &Vec<usize>| {
            let delegates = region.iter().copied().step_by(region.len().div_ceil(DELEGATES));
            let sums = self.sums(task, delegates.clone().map(|place| (place, 1.0)))?;
            let norm = delegates.map(|place| sums[place]).sum::<f64>().sqrt();
            Ok(sums.iter().map(|sum| (sum / norm) as f32).collect::<Vec<_>>())
        };
        let rows = self.site.side_by_side(self.context).map(regions, || (), likeness)?;
        let (mut regions, mut own, mut all) = (vec![Vec::new(); rows.len()], 0.0, 0.0);
        for place in 0..task.rows.len() {
            let likeness = |region: usize| f64::from(rows[region][place]);
            let best =
                (1..rows.len()).fold(0, |a, b| if likeness(b) > likeness(a) { b } else { a });
            regions[best].push(place);
            own += likeness(best);
            all += (0..rows.len()).map(likeness).sum::<f64>();
        }
        regions.retain(|region| !region.is_empty());
        regions.sort_by_key(|region| std::cmp::Reverse(region.len()));
        Ok((regions, own * rows.len() as f64 / all))
    }
}
