//! Separate fits on regions of the data, as in Hsieh, Si and Dhillon (2014). An RBF kernel couples
//! distant samples weakly, so the regions' solutions together are near the whole one.

use super::Scout;
use crate::error::Result;
use crate::train::formulation::Task;

const LEAST_SAMPLES: usize = 6000;
/// The samples in a region, within these numbers of regions.
const REGION_SAMPLES: usize = 16_000;
const REGIONS: (usize, usize) = (8, 32);
/// The members whose mean in feature space stands for a region.
const DELEGATES: usize = 32;

impl Scout<'_> {
    pub(super) fn by_regions(&self, task: &Task) -> Result<Option<Vec<f64>>> {
        let len = task.rows.len();
        if len < LEAST_SAMPLES || !self.site.profile().is_radial {
            return Ok(None);
        }
        let count = (len / REGION_SAMPLES).clamp(REGIONS.0, REGIONS.1);
        let seeds: Vec<_> = (0..count).map(|region| vec![region * len / count]).collect();
        let regions = self.regroup(task, &self.regroup(task, &seeds)?)?;
        // Where most samples are like no seed, one region takes them all, and nothing is saved.
        if regions[0].len() > len / 2 {
            return Ok(None);
        }
        let solve = |(): &mut (), region: &Vec<usize>| self.fit(&task.subset(region), &[]);
        let solved = self.site.side_by_side(self.context).map(&regions, || (), solve)?;
        let mut coefficients = vec![0.0; len];
        for (&place, b) in regions.iter().flatten().zip(solved.into_iter().flatten()) {
            coefficients[place] = b;
        }
        Ok(Some(coefficients))
    }

    /// A step of kernel k-means: each sample joins the region whose mean points most its way. The
    /// largest come first, and empty ones are left out.
    fn regroup(&self, task: &Task, regions: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
        let mut best = vec![(f32::MIN, 0); task.rows.len()];
        let likeness = |(): &mut (), region: &Vec<usize>| {
            let delegates = region.iter().copied().step_by(region.len().div_ceil(DELEGATES));
            let sums = self.sums(task, delegates.clone().map(|place| (place, 1.0)))?;
            let norm = delegates.map(|place| sums[place]).sum::<f64>().sqrt();
            Ok(sums.iter().map(|sum| (sum / norm) as f32).collect::<Vec<_>>())
        };
        for (index, row) in self
            .site
            .side_by_side(self.context)
            .map(regions, || (), likeness)?
            .into_iter()
            .enumerate()
        {
            for (best, likeness) in best.iter_mut().zip(row).filter(|(best, new)| *new > best.0) {
                *best = (likeness, index);
            }
        }
        let mut regions = vec![Vec::new(); regions.len()];
        best.iter().enumerate().for_each(|(place, best)| regions[best.1].push(place));
        regions.retain(|region| !region.is_empty());
        regions.sort_by_key(|region| std::cmp::Reverse(region.len()));
        Ok(regions)
    }
}
