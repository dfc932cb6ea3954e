//! Rounds of messages that solvers share.
//!
//! A solver that finds no round under way sends the work of all that wait. So one alone never waits for
//! another, and many take turns in groups: the coordinator works for some while the shards do for others.

use std::collections::HashSet;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::link::Link;
use super::messages::{Bytes, OwnWork, Request, Round, SolverId, Work, encode};
use crate::data::SampleId;
use crate::error::{Error, Result};
use crate::runtime::Context;

/// A solver's work, with each shard's own part of it.
pub(super) type Job = (Work, Vec<OwnWork>);

/// What a solver that waits is told.
enum Turn {
    /// It is to send the next round.
    Send,
    /// Each shard's reply to its work.
    Done(Result<Vec<Bytes>>),
}

pub(super) struct Rounds<'a> {
    link: &'a Link<'a>,
    queue: Mutex<Queue>,
    /// The samples whose features the shards have had since they were opened.
    shared: Mutex<HashSet<SampleId>>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Job, Sender<Turn>)>,
    is_sending: bool,
    solvers: SolverId,
    ended: Vec<SolverId>,
}

impl<'a> Rounds<'a> {
    pub fn new(link: &'a Link<'a>) -> Self {
        Self { link, queue: Mutex::default(), shared: Mutex::default() }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new_solver(&self) -> SolverId {
        let mut queue = self.queue();
        queue.solvers += 1;
        queue.solvers
    }

    /// Has the next round free the solver's state on the shards.
    pub fn end_solver(&self, solver: SolverId) {
        self.queue().ended.push(solver);
    }

    /// Each shard's reply to `job`, from the next round.
    pub fn ask(&self, job: Job, context: Context<'_>) -> Result<Vec<Bytes>> {
        let (sender, turns) = channel();
        let mut queue = self.queue();
        if !std::mem::replace(&mut queue.is_sending, true) {
            drop(sender.send(Turn::Send));
        }
        queue.waiting.push((job, sender));
        drop(queue);
        loop {
            match turns.recv() {
                Ok(Turn::Send) => self.send_waiting(context)?,
                Ok(Turn::Done(replies)) => return replies,
                // The round failed, and the solver that sent it has the reason.
                Err(_) => return Err(Error::Interrupted),
            }
        }
    }

    fn send_waiting(&self, context: Context<'_>) -> Result<()> {
        let mut queue = self.queue();
        let (jobs, senders): (Vec<_>, Vec<_>) = queue.waiting.drain(..).unzip();
        let ended = std::mem::take(&mut queue.ended);
        drop(queue);
        let outcome = self.exchange(jobs, ended, context);
        let mut queue = self.queue();
        queue.is_sending =
            queue.waiting.first().is_some_and(|next| next.1.send(Turn::Send).is_ok());
        drop(queue);
        let mut by_shard = outcome?.map(|all| Vec::from_iter(all.into_iter().map(Vec::into_iter)));
        for sender in senders {
            let replies =
                by_shard.as_mut().map(|all| all.iter_mut().flat_map(Iterator::next).collect());
            drop(sender.send(Turn::Done(replies.ok_or(Error::ShardLost))));
        }
        Ok(())
    }

    /// Each shard's reply to each job. If a shard was replaced there are none, and all are opened anew.
    fn exchange(
        &self,
        jobs: Vec<Job>,
        ended: Vec<SolverId>,
        context: Context<'_>,
    ) -> Result<Option<Vec<Vec<Bytes>>>> {
        let (works, own): (Vec<Work>, Vec<_>) = jobs.into_iter().unzip();
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let updated = works.iter().flat_map(|work| &work.first_updates).map(|update| update.1);
        let new = Vec::from_iter(updated.filter(|&id| shared.insert(id)));
        let features = self.link.features(new.iter().copied(), context)?;
        let vectors = new.into_iter().zip(features.into_iter().cloned()).collect();
        let round = Bytes::from(encode(&Round { vectors, ended, works })?);
        let mut own = Vec::from_iter(own.into_iter().map(Vec::into_iter));
        let request = |_: &_| {
            Request::Round(round.clone(), own.iter_mut().flat_map(Iterator::next).collect())
        };
        match self.link.connection.ask(request, context) {
            Err(Error::ShardLost) => {
                shared.clear();
                self.link.reopen(context).map(|()| None)
            }
            replies => replies.map(Some),
        }
    }
}
