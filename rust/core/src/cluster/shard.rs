//! One machine's part of a fit: its rows, their gradient, their shrinking state and their cache.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::messages::{
    CandidateRow, Measures, Opened, Opening, Question, Request, Scanned, Work, decode,
    encode_reply, failed,
};
use crate::data::{Index, Layout, Matrix, Member, Row, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{EncodedRows, Gram};
use crate::linear::{Reply, sharded};
use crate::matrix::KernelStore;
use crate::runtime::{Context, Execution, Progress, SimdLevel};
use crate::solver::{Change, Gradient, LocalGradient, Operation, ScanRequest};

/// A request, and where its reply goes.
type Envelope = (Vec<u8>, Sender<Result<Vec<u8>>>);

/// A run of a training set's rows, served by threads of its own until it is closed or dropped.
pub struct Shard {
    /// `None` asks the threads to end.
    outbox: Sender<Option<Envelope>>,
    is_closed: Arc<AtomicBool>,
}

impl Shard {
    /// Serves these rows on so many threads; by default, [`default_threads`](crate::default_threads).
    pub fn new(rows: Matrix<'static>, threads: Option<usize>) -> Result<Self> {
        let (simd, (outbox, inbox)) = (Some(SimdLevel::detect()?), channel());
        let is_closed = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_closed);
        let serve = move || {
            let observer = |_: &Progress| match flag.load(Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            let execution =
                Execution { threads, simd, observer: Some(&observer), ..Execution::default() };
            execution
                .run(f64::INFINITY, move |context| Server { matrix: &rows, inbox, context }.run())
        };
        std::thread::Builder::new()
            .spawn(serve)
            .map_err(|error| Error::Resources(format!("cannot start a thread ({error})")))?;
        Ok(Self { outbox, is_closed })
    }

    /// The reply to a request of the coordinator's.
    pub fn answer(&self, request: Vec<u8>) -> Result<Vec<u8>> {
        let (sender, reply) = channel();
        // If it is refused, the sender goes with it and the wait ends.
        drop(self.outbox.send(Some((request, sender))));
        reply.recv().map_err(|_| failed("the shard is closed"))?
    }

    /// Interrupts any work, and frees the shard's memory and threads.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        drop(self.outbox.send(None));
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.close();
    }
}

struct Server<'a> {
    matrix: &'a Matrix<'a>,
    inbox: Receiver<Option<Envelope>>,
    context: Context<'a>,
}

impl Server<'_> {
    fn run(&self) -> Result<()> {
        let mut next = self.serve(None);
        while let Some((opening, reply)) = next {
            let mut context = self.context;
            context.choices.overrides = opening.overrides;
            let rows: Vec<SampleId> =
                opening.ids.iter().map(|id| SampleId(id.0 - opening.first.0)).collect();
            let encoded =
                EncodedRows::around(opening.encoding.clone(), self.matrix, &rows, context);
            next = match encoded.map(|encoded| Gram::of_rows(encoded, context)) {
                Ok(gram) => {
                    let opened: Opened = (
                        gram.shape,
                        Row::all(rows.len()).map(|row| gram.error_scale(row)).collect(),
                    );
                    drop(reply.send(encode_reply(Ok(opened))));
                    KernelStore::open(&gram, opening.cache_size, context, |store| {
                        self.serve(Some(Session::new(self.matrix, &opening, store)))
                    })
                }
                Err(error) => {
                    drop(reply.send(encode_reply(Err::<Opened, _>(error))));
                    self.serve(None)
                }
            };
        }
        Ok(())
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
                (Ok(Request::Measure { first, weights }), _) => {
                    encode_reply(self.measure(first, &weights))
                }
                (Ok(Request::Fetch { first, ids }), _) => {
                    let rows = ids.iter().map(|&id| features(self.matrix, id, first));
                    encode_reply(Ok(rows.collect::<Vec<_>>()))
                }
                (Ok(Request::Work(work)), Some(session)) => session.work(*work, self.context),
                (Ok(Request::Work(_)), None) => encode_reply(Err::<(), _>(Error::ShardLost)),
                (Ok(Request::Linear(message)), _) => {
                    return self.serve_linear(&message, reply).and(None);
                }
                (Err(error), _) => Err(error),
            };
            drop(reply.send(answer));
        }
    }

    /// Answers a linear fit until the shard is closed.
    fn serve_linear(&self, first: &[u8], mut sender: Sender<Result<Vec<u8>>>) -> Option<()> {
        let exchange = |reply: Result<Reply<'_>>| {
            drop(sender.send(encode_reply(reply)));
            let request;
            (request, sender) = self.inbox.recv().ok()??;
            let Ok(Request::Linear(message)) = decode(&request) else { return None };
            decode(&message).ok()
        };
        sharded::serve(self.matrix, decode(first).ok()?, exchange, self.context);
        Some(())
    }

    fn measure(&self, first: SampleId, weights: &[f64]) -> Result<Measures> {
        let (rows, expected) = (self.matrix.rows(), weights.len());
        if rows != expected {
            return Err(failed(format!("it has {rows} rows, where {expected} were expected")));
        }
        let moments = self.matrix.moments(|row| weights[row], self.context);
        let moments = moments.map_err(|error| match error {
            Error::NonFinite { row, column, value } => {
                Error::NonFinite { row: first.get() + row, column, value }
            }
            other => other,
        })?;
        let is_sparse = matches!(self.matrix.layout(), Layout::Csr { .. });
        Ok(Measures { columns: self.matrix.columns(), is_sparse, moments })
    }
}

/// The features of sample `id`, in a matrix that begins with sample `first`.
fn features(matrix: &Matrix<'_>, id: SampleId, first: SampleId) -> SparseRow {
    let mut features = SparseRow::default();
    matrix.read_row(id.get() - first.get(), &mut features);
    features
}

/// The state of an open shard.
struct Session<'o, 'a> {
    matrix: &'o Matrix<'o>,
    opening: &'o Opening,
    store: &'a KernelStore<'a>,
    /// The rows of K that hold other shards' samples.
    remote_rows: HashMap<SampleId, Row>,
    /// The subproblem: its first member here, its samples here, and their gradient.
    first: Member,
    ids: Vec<SampleId>,
    gradient: LocalGradient<'a>,
    /// Each member of the subproblem that has been updated, with its number in `gradient`.
    updated: HashMap<Member, Member>,
}

impl<'o, 'a> Session<'o, 'a> {
    fn new(matrix: &'o Matrix<'o>, opening: &'o Opening, store: &'a KernelStore<'a>) -> Self {
        let (remote_rows, first, ids, updated) = Default::default();
        Self {
            matrix,
            opening,
            store,
            remote_rows,
            first,
            ids,
            gradient: LocalGradient::new(store, &[]),
            updated,
        }
    }

    fn work(&mut self, mut work: Work, context: Context<'_>) -> Result<Vec<u8>> {
        let mut context =
            context.until(work.time_left.and_then(|left| Instant::now().checked_add(left)));
        context.choices.overrides = self.opening.overrides;
        let question = std::mem::take(&mut work.question);
        let done = self.advance(work, context);
        match question {
            Question::Nothing => encode_reply(done),
            Question::Scan(request) => {
                encode_reply(done.and_then(|()| self.scan(request, context)))
            }
            Question::Kb => encode_reply(done.and_then(|()| Ok(self.gradient.kb(context)?.raw))),
        }
    }

    fn advance(&mut self, work: Work, context: Context<'_>) -> Result<()> {
        let remote =
            Matrix::of_rows(self.matrix.columns(), work.vectors.iter().map(|vector| &vector.1))?;
        let rows = self.store.gram.rows().map_or(Ok(Vec::new()), |rows| rows.append(&remote))?;
        self.remote_rows.extend(work.vectors.iter().map(|vector| vector.0).zip(rows));
        if let Some((first, ids)) = work.subproblem {
            let row_of =
                |id: &SampleId| Row::from(self.opening.ids.partition_point(|listed| listed < id));
            self.gradient = LocalGradient::new(self.store, &Vec::from_iter(ids.iter().map(row_of)));
            (self.first, self.ids, self.updated) = (first, ids, HashMap::new());
        }
        if let Some(begin) = work.begin {
            self.gradient.reset(begin.sides, |member| begin.offsets[member.get()], begin.precision);
        }
        for (member, id) in work.first_updates {
            let local =
                self.own(member).unwrap_or_else(|| self.gradient.add_column(self.remote_rows[&id]));
            self.updated.insert(member, local);
        }
        // Every operation is applied even when time has run out, so that the coefficients stay true.
        let outcomes = work.operations.into_iter().map(|operation| {
            let operation = self.renumbered(operation);
            self.gradient.apply(operation, context)
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    /// The number in `gradient` of a member that is one of this shard's own.
    fn own(&self, member: Member) -> Option<Member> {
        member.0.checked_sub(self.first.0).map(Member).filter(|own| own.get() < self.ids.len())
    }

    fn renumbered(&self, operation: Operation) -> Operation {
        match operation {
            Operation::Update(changes) => {
                let here =
                    |change: Change| Change { member: self.updated[&change.member], ..change };
                Operation::Update(changes.into_iter().map(here).collect())
            }
            Operation::Recompute(members) => Operation::Recompute(
                members.into_iter().filter_map(|member| self.own(member)).collect(),
            ),
            other => other,
        }
    }

    fn scan(&mut self, mut request: ScanRequest, context: Context<'_>) -> Result<Scanned> {
        request.pivot = request.pivot.and_then(|pivot| self.updated.get(&pivot).copied());
        let mut scan = self.gradient.scan(&request, context)?;
        scan.renumber(self.first);
        let listed = scan.violators.iter().flatten().chain(&scan.neighbours);
        let mut members: Vec<Member> =
            listed.map(|listed| listed.member()).chain(request.carried).collect();
        members.sort_unstable();
        members.dedup();
        let rows = members.into_iter().filter_map(|member| {
            let own = self.own(member)?;
            let is_new = !self.updated.contains_key(&member);
            let features =
                is_new.then(|| features(self.matrix, self.ids[own.get()], self.opening.first));
            Some(CandidateRow { member, kb: self.gradient.kb_of(own), features })
        });
        Ok((scan, rows.collect()))
    }
}
