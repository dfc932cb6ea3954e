//! Dealing samples into folds.

/// Shuffles the samples and deals them into `count` test sets, or one for each sample if those are
/// fewer. Samples with the same value in `strata` are spread evenly over the sets.
pub fn deal_folds(strata: &[f64], count: usize, seed: u64) -> Vec<Vec<u32>> {
    let stratum = |sample: &u32| strata[*sample as usize] + 0.0;
    let mut samples: Vec<u32> = (0..strata.len() as u32).collect();
    samples.sort_by(|a, b| stratum(b).total_cmp(&stratum(a)));
    let mut random = fastrand::Rng::with_seed(seed);
    samples.chunk_by_mut(|a, b| stratum(a) == stratum(b)).for_each(|part| random.shuffle(part));
    let count = count.min(samples.len());
    (0..count).map(|fold| samples[fold..].iter().copied().step_by(count).collect()).collect()
}
