//! One machine's part of a fit: its rows, their gradient, their shrinking state and their cache.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::messages::{
    Measures, Opened, Opening, Question, Request, Sighting, Surveyed, Work, decode, encode_reply,
    failed,
};
use crate::data::{Layout, Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{Cache, CacheMemory, Gram, Pool, Rows};
use crate::runtime::{Context, Execution, Progress, SimdLevel};
use crate::solver::{ActiveSet, Change, Keeper, Step, Wish};

/// A request, and where its reply goes.
type Letter = (Vec<u8>, Sender<Result<Vec<u8>>>);

/// A run of a training set's rows, served by threads of its own until it is closed or dropped.
pub struct Shard {
    /// `None` asks the threads to end.
    letters: Sender<Option<Letter>>,
    is_closed: Arc<AtomicBool>,
}

impl Shard {
    /// Serves these rows on so many threads; by default, [`default_threads`](crate::default_threads).
    pub fn new(rows: Matrix<'static>, threads: Option<usize>) -> Result<Self> {
        let (simd, (letters, inbox)) = (Some(SimdLevel::detect()?), channel());
        let is_closed = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_closed);
        let serve = move || {
            let observer = |_: &Progress| match flag.load(Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            let execution = Execution { threads, simd, observer: Some(&observer), timers: None };
            execution
                .run(f64::INFINITY, move |context| Server { matrix: &rows, inbox, context }.run())
        };
        std::thread::Builder::new()
            .spawn(serve)
            .map_err(|error| Error::Resources(format!("cannot start a thread ({error})")))?;
        Ok(Self { letters, is_closed })
    }

    /// The reply to a request of the coordinator's.
    pub fn answer(&self, request: Vec<u8>) -> Result<Vec<u8>> {
        let (sender, reply) = channel();
        // If it is refused, the sender goes with it and the wait ends.
        drop(self.letters.send(Some((request, sender))));
        reply.recv().map_err(|_| failed("the shard is closed"))?
    }

    /// Interrupts any work, and frees the shard's memory and threads.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        drop(self.letters.send(None));
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.close();
    }
}

struct Server<'a> {
    matrix: &'a Matrix<'a>,
    inbox: Receiver<Option<Letter>>,
    context: Context<'a>,
}

impl Server<'_> {
    fn run(&self) -> Result<()> {
        let mut next = self.serve(None);
        while let Some((opening, reply)) = next {
            let (gram, mut memory) = match self.open(&opening) {
                Ok(opened) => opened,
                Err(error) => {
                    drop(reply.send(encode_reply(Err::<Opened, _>(error))));
                    next = self.serve(None);
                    continue;
                }
            };
            let sensitivities = (0..opening.ids.len() as u32).map(|row| gram.sensitivity(row));
            let opened: Opened = (gram.profile, sensitivities.collect());
            drop(reply.send(encode_reply(Ok(opened))));
            let pool = memory.pool();
            next = self.serve(Some(Session::new(self.matrix, &opening, &gram, &pool)));
        }
        Ok(())
    }

    fn open(&self, opening: &Opening) -> Result<(Gram<'static>, CacheMemory)> {
        let listed: Vec<u32> = opening.ids.iter().map(|id| id - opening.first_id).collect();
        let frame = opening.frame.clone();
        let gram =
            Gram::of_rows(Rows::around(frame, self.matrix, &listed, self.context)?, self.context);
        // Guests have rows in the cache too, so its own rows do not bound it.
        let cached_rows = if gram.profile.is_worth_caching { 1 << 24 } else { 0 };
        Ok((gram, CacheMemory::new(opening.cache_size, cached_rows)))
    }

    /// Answers until the next opening, which it returns, or until the shard is closed.
    fn serve(
        &self,
        mut session: Option<Session<'_, '_>>,
    ) -> Option<(Opening, Sender<Result<Vec<u8>>>)> {
        loop {
            let (request, reply) = self.inbox.recv().ok()??;
            let answer = match (decode(&request), &mut session) {
                (Ok(Request::Open(opening)), _) => return Some((opening, reply)),
                (Ok(Request::Measure { first_id, weights }), _) => {
                    encode_reply(self.measure(first_id, &weights))
                }
                (Ok(Request::Fetch { first_id, ids }), _) => {
                    let rows = ids.iter().map(|id| features(self.matrix, id - first_id));
                    encode_reply(Ok(rows.collect::<Vec<_>>()))
                }
                (Ok(Request::Work(work)), Some(session)) => session.work(*work, self.context),
                (Ok(Request::Work(_)), None) => encode_reply(Err::<(), _>(Error::ShardLost)),
                (Err(error), _) => Err(error),
            };
            drop(reply.send(answer));
        }
    }

    fn measure(&self, first_id: u32, weights: &[f64]) -> Result<Measures> {
        let (rows, expected) = (self.matrix.rows(), weights.len());
        if rows != expected {
            return Err(failed(format!("it has {rows} rows, where {expected} were expected")));
        }
        let moments = self.matrix.survey(|row| weights[row], self.context);
        let moments = moments.map_err(|error| match error {
            Error::NonFinite { row, column, value } => {
                Error::NonFinite { row: first_id as usize + row, column, value }
            }
            other => other,
        })?;
        let is_sparse = matches!(self.matrix.layout(), Layout::Csr { .. });
        Ok(Measures { columns: self.matrix.columns(), is_sparse, moments })
    }
}

fn features(matrix: &Matrix<'_>, row: u32) -> SparseRow {
    let mut features = SparseRow::default();
    matrix.read_row(row as usize, &mut features);
    features
}

/// The state of an open shard.
struct Session<'a, 'm> {
    matrix: &'a Matrix<'a>,
    opening: &'a Opening,
    gram: &'a Gram<'a>,
    pool: &'a Pool<'m>,
    /// By id, the rows of the kernel matrix that hold guests.
    guest_rows: HashMap<u32, u32>,
    /// The task: its first sample here, the ids of its samples here, and their state.
    first: u32,
    ids: Vec<u32>,
    active: ActiveSet<'a, 'm>,
    /// Each sample of the task that has moved, with its number in `active`.
    movers: HashMap<u32, u32>,
}

impl<'a, 'm> Session<'a, 'm> {
    fn new(
        matrix: &'a Matrix<'a>,
        opening: &'a Opening,
        gram: &'a Gram<'a>,
        pool: &'a Pool<'m>,
    ) -> Self {
        let active = ActiveSet::new(Cache::new(gram, pool), &[]);
        let (guest_rows, movers) = Default::default();
        Self { matrix, opening, gram, pool, guest_rows, first: 0, ids: Vec::new(), active, movers }
    }

    fn work(&mut self, mut work: Work, context: Context<'_>) -> Result<Vec<u8>> {
        let context =
            context.until(work.time_left.and_then(|left| Instant::now().checked_add(left)));
        let question = std::mem::take(&mut work.question);
        let done = self.advance(work, context);
        match question {
            Question::Nothing => encode_reply(done),
            Question::Survey(wish) => encode_reply(done.and_then(|()| self.survey(wish, context))),
            Question::Fitted => encode_reply(done.and_then(|()| self.active.fitted(context))),
        }
    }

    fn advance(&mut self, work: Work, context: Context<'_>) -> Result<()> {
        let vectors = work.vectors.iter().map(|vector| &vector.1);
        let guests = Matrix::of_rows(self.matrix.columns(), vectors)?;
        let rows = self.gram.rows().map_or(Ok(Vec::new()), |rows| rows.admit(&guests))?;
        self.guest_rows.extend(work.vectors.iter().map(|vector| vector.0).zip(rows));
        if let Some((first, ids)) = work.task {
            let row_of = |id: &u32| self.opening.ids.partition_point(|listed| listed < id) as u32;
            let rows: Vec<u32> = ids.iter().map(row_of).collect();
            self.active = ActiveSet::new(Cache::new(self.gram, self.pool), &rows);
            (self.first, self.ids, self.movers) = (first, ids, HashMap::new());
        }
        if let Some(begin) = work.begin {
            self.active.reset(begin.sides, |sample| begin.bands[sample as usize], begin.in_float32);
        }
        for (sample, id) in work.movers {
            let number =
                self.own(sample).unwrap_or_else(|| self.active.admit(self.guest_rows[&id]));
            self.movers.insert(sample, number);
        }
        // Every step is taken even when time has run out, so that the coefficients stay true.
        let outcomes = work.steps.into_iter().map(|step| {
            let step = self.renumbered(step);
            self.active.take(step, context)
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    /// The number in `active` of a sample that is one of this shard's own.
    fn own(&self, sample: u32) -> Option<u32> {
        sample.checked_sub(self.first).filter(|&own| (own as usize) < self.ids.len())
    }

    fn renumbered(&self, step: Step) -> Step {
        match step {
            Step::Update(changes) => {
                let here =
                    |change: Change| Change { sample: self.movers[&change.sample], ..change };
                Step::Update(changes.into_iter().map(here).collect())
            }
            Step::Recompute(samples) => {
                Step::Recompute(samples.into_iter().filter_map(|sample| self.own(sample)).collect())
            }
            other => other,
        }
    }

    fn survey(&mut self, mut wish: Wish, context: Context<'_>) -> Result<Surveyed> {
        wish.pivot = wish.pivot.and_then(|pivot| self.movers.get(&pivot).copied());
        let mut survey = self.active.survey(&wish, context)?;
        survey.renumber(self.first);
        let listed = survey.violators.iter().flatten().chain(&survey.neighbours);
        let mut samples: Vec<u32> = listed.map(|listed| listed.sample()).collect();
        samples.extend(wish.companions);
        samples.sort_unstable();
        samples.dedup();
        let sightings = samples.into_iter().filter_map(|sample| {
            let own = self.own(sample)?;
            let row = self.ids[own as usize] - self.opening.first_id;
            let features = (!self.movers.contains_key(&sample)).then(|| features(self.matrix, row));
            Some(Sighting { sample, fitted: self.active.fitted_of(own), features })
        });
        Ok((survey, sightings.collect()))
    }
}
