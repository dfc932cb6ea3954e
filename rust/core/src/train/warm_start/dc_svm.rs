//! Separate fits on clusters of the samples: DC-SVM, from Hsieh, Si and Dhillon (2014). An RBF kernel
//! couples distant samples weakly, so the clusters' solutions together are near the whole one.

use super::WarmStart;
use crate::data::{Index, Member};
use crate::error::Result;
use crate::runtime::{Context, Strategy};
use crate::train::Subproblem;

/// The samples in a cluster, within these numbers of clusters (`covtype-100k`).
const CLUSTER_SAMPLES: usize = 16_000;
const CLUSTERS: (usize, usize) = (8, 32);
/// The members whose mean in feature space stands for a cluster.
const CENTRE_MEMBERS: usize = 32;
/// With less contrast, as in text, each cluster fits the same function and their sum overshoots.
const LEAST_CONTRAST: f64 = 1.2;

pub(super) fn fit_clusters(
    search: &WarmStart<'_>,
    whole: &Subproblem,
    context: Context<'_>,
) -> Result<Option<Vec<f64>>> {
    let len = whole.len();
    if !search.backend.plan().tries_clusters(len) {
        return Ok(None);
    }
    let count = (len / CLUSTER_SAMPLES).clamp(CLUSTERS.0, CLUSTERS.1);
    let seeds: Vec<_> =
        (0..count).map(|cluster| vec![Member::from(cluster * len / count)]).collect();
    let (clusters, contrast) =
        assign(search, whole, &assign(search, whole, &seeds, context)?.0, context)?;
    // Where most samples are like no seed, one cluster takes them all, and nothing is saved.
    let is_useless = clusters[0].len() > len / 2 || contrast < LEAST_CONTRAST;
    if !context.choose(Strategy::DcSvmStart, !is_useless) {
        return Ok(None);
    }
    let fit = |(): &mut (), cluster: &Vec<Member>| {
        search.fit_roughly(&whole.subset(cluster), context.silent())
    };
    let solved = search.backend.for_solvers(context.tracked()).map(&clusters, || (), fit)?;
    let mut coefficients = vec![0.0; len];
    clusters
        .iter()
        .flatten()
        .zip(solved.into_iter().flatten())
        .for_each(|(member, b)| coefficients[member.get()] = b);
    Ok(Some(coefficients))
}

/// A step of kernel k-means: each sample joins the cluster whose mean points most its way. The
/// largest come first, and empty ones are left out. The contrast is the samples' similarity to
/// their own cluster over that to an average one.
fn assign(
    search: &WarmStart<'_>,
    whole: &Subproblem,
    clusters: &[Vec<Member>],
    context: Context<'_>,
) -> Result<(Vec<Vec<Member>>, f64)> {
    let similarities = |(): &mut (), cluster: &Vec<Member>| {
        let centre = cluster.iter().copied().step_by(cluster.len().div_ceil(CENTRE_MEMBERS));
        let sums = search.kb(whole, centre.clone().map(|member| (member, 1.0)), context)?;
        let norm = centre.map(|member| sums[member]).sum::<f64>().sqrt();
        Ok(Vec::from_iter(sums.iter().map(|sum| (sum / norm) as f32)))
    };
    let table = search.backend.for_solvers(context).map(clusters, || (), similarities)?;
    let (mut clusters, mut own, mut all) = (vec![Vec::new(); table.len()], 0.0, 0.0);
    for member in whole.rows.keys() {
        let similarity = |cluster: usize| f64::from(table[cluster][member.get()]);
        let best =
            (1..table.len()).fold(0, |a, b| if similarity(b) > similarity(a) { b } else { a });
        clusters[best].push(member);
        own += similarity(best);
        all += (0..table.len()).map(similarity).sum::<f64>();
    }
    clusters.retain(|cluster| !cluster.is_empty());
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.len()));
    Ok((clusters, own * table.len() as f64 / all))
}
