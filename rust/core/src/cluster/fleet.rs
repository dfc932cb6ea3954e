//! The shards as one keeper of Kb. Steps wait for the next question, so a round is one round trip.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;

use super::checkpoint::Checkpoint;
use super::link::{Link, within};
use super::messages::{Beginning, Question, Request, Sighting, Surveyed, Work, failed};
use crate::error::{Error, Result};
use crate::kernel::{Gram, Profile, probe};
use crate::runtime::{Context, Real};
use crate::solver::{
    Anchor, Bands, Change, Expansion, Keeper, Levels, Problem, Solver, Step, Survey, Wish,
};
use crate::train::dataset::Roster;
use crate::train::site::Site;

/// Changes in one message, which bounds its size when a solve begins far from zero.
const CHANGES_AT_ONCE: usize = 1 << 15;
/// The shards together list this many times the candidates that are wanted.
const SURPLUS: usize = 3;

/// The cluster as the site of a fit. Its shards work on one task at a time.
pub(super) struct Harbour<'a, 'l> {
    pub link: Mutex<&'a mut Link<'l>>,
    pub checkpoint: Mutex<Option<Checkpoint<'a>>>,
    pub roster: &'a Roster,
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Harbour<'_, '_> {
    fn ids(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.roster.samples[row as usize]).collect()
    }

    fn fleet(&self, rows: &[u32], is_saved: bool) -> Solver<'_> {
        let ids = self.ids(rows);
        Solver(Box::new(Fleet {
            harbour: self,
            checkpoint_key: is_saved.then(|| Checkpoint::key(&ids)),
            has_moved: vec![false; ids.len()],
            ids,
            is_assigned: false,
            in_float32: false,
            begin: None,
            steps: Vec::new(),
            levels: Levels::default(),
            sightings: HashMap::new(),
        }))
    }
}

impl Site for Harbour<'_, '_> {
    fn solver(&self, rows: &[u32]) -> Solver<'_> {
        self.fleet(rows, true)
    }

    fn side_solver(&self, rows: &[u32]) -> Solver<'_> {
        self.fleet(rows, false)
    }

    fn profile(&self) -> Profile {
        lock(&self.link).profile
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn rewards_reuse(&self) -> bool {
        true
    }

    fn has_checkpoint(&self) -> bool {
        lock(&self.checkpoint).is_some()
    }

    fn saved(&self, rows: &[u32]) -> Option<Vec<f64>> {
        lock(&self.checkpoint).as_ref()?.coefficients(&self.ids(rows))
    }
}

struct Fleet<'h, 'a, 'l> {
    harbour: &'h Harbour<'a, 'l>,
    /// Only a task's first solve is saved. Later ones are its folds.
    checkpoint_key: Option<u64>,
    /// By sample: its id, and whether the shards know it as a mover.
    ids: Vec<u32>,
    has_moved: Vec<bool>,
    in_float32: bool,
    /// Whether the shards have this task; and what they have yet to hear.
    is_assigned: bool,
    begin: Option<(usize, Vec<Bands>)>,
    steps: Vec<Step>,
    /// What the last survey found.
    levels: Levels,
    sightings: HashMap<u32, Sighting>,
}

impl Fleet<'_, '_, '_> {
    /// The kernel matrix of these samples, here on the coordinator.
    fn gram(&self, samples: &[u32], context: Context<'_>) -> Result<Gram<'static>> {
        let link = &mut **lock(&self.harbour.link);
        let ids = samples.iter().map(|&sample| self.ids[sample as usize]);
        link.keep(ids.clone(), context)?;
        link.gram(ids.map(|id| &link.moved[&id].0), context)
    }

    /// Sends all that is waiting, with a question for each shard.
    fn ask<A: DeserializeOwned>(
        &mut self,
        question: Question,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let link = &mut **lock(&self.harbour.link);
        let (begin, steps) = (self.begin.take(), std::mem::take(&mut self.steps));
        let movers = self.new_movers(&steps, link, context)?;
        let mut vectors = Vec::new();
        for (_, id) in &movers {
            if let Some((features, is_shared @ false)) = link.moved.get_mut(id) {
                *is_shared = true;
                vectors.push((*id, features.clone()));
            }
        }
        let work = |span: &Range<u32>| {
            let own = within(&self.ids, span);
            let begin = begin.as_ref().map(|&(sides, ref bands)| Beginning {
                sides,
                bands: bands[own.clone()].to_vec(),
                in_float32: self.in_float32,
            });
            Request::Work(Box::new(Work {
                time_left: context.time_left(),
                vectors: vectors
                    .iter()
                    .filter(|vector| !span.contains(&vector.0))
                    .cloned()
                    .collect(),
                task: (!self.is_assigned).then(|| (own.start as u32, self.ids[own].to_vec())),
                begin,
                movers: movers.clone(),
                steps: steps.clone(),
                question: question.clone(),
            }))
        };
        let answers = link.ask(work, context);
        self.is_assigned = !matches!(answers, Err(Error::ShardLost));
        if !self.is_assigned {
            self.has_moved.fill(false);
        }
        answers
    }

    /// The samples that move for the first time in `steps`, with their ids. The link keeps them.
    fn new_movers(
        &mut self,
        steps: &[Step],
        link: &mut Link<'_>,
        context: Context<'_>,
    ) -> Result<Vec<(u32, u32)>> {
        let mut movers = Vec::new();
        for step in steps {
            let Step::Update(changes) = step else { continue };
            for &Change { sample, .. } in changes {
                if !std::mem::replace(&mut self.has_moved[sample as usize], true) {
                    let id = self.ids[sample as usize];
                    let features = self.sightings.remove(&sample).and_then(|seen| seen.features);
                    features
                        .into_iter()
                        .for_each(|row| _ = link.moved.entry(id).or_insert((row, false)));
                    movers.push((sample, id));
                }
            }
        }
        link.keep(movers.iter().map(|mover| mover.1), context)?;
        Ok(movers)
    }
}

impl Keeper for Fleet<'_, '_, '_> {
    fn profile(&self) -> Profile {
        self.harbour.profile()
    }

    fn sensitivity(&self, sample: u32) -> f64 {
        lock(&self.harbour.link).sensitivities[self.ids[sample as usize] as usize]
    }

    fn variance(&mut self, context: Context<'_>) -> Result<f64> {
        let samples: Vec<u32> = probe(self.ids.len()).collect();
        self.gram(&samples, context)?.variance(&Vec::from_iter(0..samples.len() as u32), context)
    }

    fn share_within_reach(&mut self, terms: &[(u32, f64)], context: Context<'_>) -> Result<f64> {
        let (samples, weights): (Vec<u32>, Vec<f64>) = terms.iter().copied().unzip();
        self.gram(&samples, context)?
            .share_within_reach(&Vec::from_iter((0..).zip(weights)), context)
    }

    fn latency(&self) -> Option<f64> {
        Some(lock(&self.harbour.link).latency)
    }

    fn begin(&mut self, problem: &Problem, _: Option<&Expansion>, in_float32: bool) {
        let bands = (0..self.ids.len() as u32).map(|sample| problem.bands(sample));
        self.begin = Some((problem.sides(), bands.collect()));
        (self.steps, self.levels, self.in_float32) = (Vec::new(), Levels::default(), in_float32);
        if let Some((checkpoint, key)) =
            lock(&self.harbour.checkpoint).as_mut().zip(self.checkpoint_key)
        {
            checkpoint.forget(key);
        }
    }

    fn take(&mut self, step: Step, context: Context<'_>) -> Result<()> {
        let Step::Update(changes) = step else {
            self.steps.push(step);
            return Ok(());
        };
        if let Some((checkpoint, key)) =
            lock(&self.harbour.checkpoint).as_mut().zip(self.checkpoint_key)
        {
            checkpoint.record(key, &changes)?;
        }
        let mut outcome = Ok(());
        for (index, part) in changes.chunks(CHANGES_AT_ONCE).enumerate() {
            if index > 0 {
                outcome = self.ask::<()>(Question::Nothing, context).map(drop);
            }
            // Shards that are out of time still need every coefficient.
            if outcome.is_err()
                && !(matches!(outcome, Err(Error::Interrupted)) && context.is_out_of_time())
            {
                break;
            }
            self.steps.push(Step::Update(part.to_vec()));
        }
        outcome
    }

    fn survey(&mut self, wish: &Wish, context: Context<'_>) -> Result<Survey> {
        let shards = lock(&self.harbour.link).spans().len();
        let quota = |count: usize| count.min((SURPLUS * count).div_ceil(shards));
        let (violators, neighbours) = (quota(wish.violators), quota(wish.neighbours));
        let own = Wish {
            violators,
            neighbours,
            elsewhere: self.levels.merge(wish.elsewhere),
            ..wish.clone()
        };
        let answers: Vec<Surveyed> = self.ask(Question::Survey(own), context)?;
        let (parts, sightings): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        self.sightings = sightings.into_iter().flatten().map(|seen| (seen.sample, seen)).collect();
        let survey = Survey::merge(parts, wish, context)?;
        self.levels = survey.levels;
        Ok(survey)
    }

    fn block(&mut self, samples: &[u32], out: &mut [u8], context: Context<'_>) -> Result<Vec<f64>> {
        let link = lock(&self.harbour.link);
        let seen = samples.iter().map(|sample| {
            let Sighting { fitted, features, .. } = self.sightings.get(sample)?;
            let kept = || link.moved.get(&self.ids[*sample as usize]).map(|moved| &moved.0);
            Some((*fitted, features.as_ref().or_else(kept)?))
        });
        let (fitted, rows): (Vec<f64>, Vec<_>) =
            seen.collect::<Option<_>>().ok_or_else(|| failed("a shard left out a sample"))?;
        let (gram, all) =
            (link.gram(rows.into_iter(), context)?, Vec::from_iter(0..samples.len() as u32));
        fn rows_of<T: Real>(out: &mut [u8], len: usize) -> Vec<&mut [T]> {
            bytemuck::cast_slice_mut(out).chunks_mut(len).collect()
        }
        match self.in_float32 {
            true => gram.fill_square::<f32>(&all, rows_of(out, all.len()), context)?,
            false => gram.fill_square::<f64>(&all, rows_of(out, all.len()), context)?,
        }
        Ok(fitted)
    }

    fn fitted(&mut self, context: Context<'_>) -> Result<Vec<f64>> {
        Ok(self.ask::<Vec<f64>>(Question::Fitted, context)?.concat())
    }

    fn finish(&mut self) -> Result<Anchor> {
        if let Some((checkpoint, _)) =
            lock(&self.harbour.checkpoint).as_mut().zip(self.checkpoint_key.take())
        {
            checkpoint.write()?;
        }
        Ok(Anchor::default())
    }
}
