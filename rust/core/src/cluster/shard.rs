//! One machine's part of a fit: its rows, their gradient, their shrinking state and their cache.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::messages::{Measures, Opened, Opening, Request, decode, encode_reply, failed};
use super::session::{Session, features};
use crate::data::{Index, Layout, Matrix, Row, SampleId};
use crate::error::{Error, Result};
use crate::kernel::{EncodedRows, Gram};
use crate::linear::{Reply, sharded};
use crate::matrix::KernelStore;
use crate::runtime::{Context, Execution, Progress, SimdLevel};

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
                (Ok(Request::Round(round, own)), Some(session)) => {
                    let replies =
                        decode(&round).and_then(|round| session.answer(round, own, self.context));
                    encode_reply(replies)
                }
                (Ok(Request::Round(..)), None) => encode_reply(Err::<(), _>(Error::ShardLost)),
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
