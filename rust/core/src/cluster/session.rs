//! The state of an open shard: for each solver, the gradient of its samples here.

use std::collections::HashMap;
use std::time::Instant;

use super::messages::{
    Bytes, CandidateRow, Opening, OwnWork, Question, Round, Scanned, SolverId, Work, encode_reply,
};
use crate::data::{Index, Matrix, Member, Row, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::matrix::KernelStore;
use crate::runtime::Context;
use crate::solver::{Gradient, GradientOffsets, LocalGradient, Operation, ScanRequest};

/// The features of sample `id`, in a matrix that begins with sample `first`.
pub(super) fn features(matrix: &Matrix<'_>, id: SampleId, first: SampleId) -> SparseRow {
    let mut features = SparseRow::default();
    matrix.read_row(id.get() - first.get(), &mut features);
    features
}

pub(super) struct Session<'o, 'a> {
    samples: ShardSamples<'o, 'a>,
    subproblems: HashMap<SolverId, Subproblem<'a>>,
}

/// What the subproblems share.
struct ShardSamples<'o, 'a> {
    matrix: &'o Matrix<'o>,
    opening: &'o Opening,
    store: &'a KernelStore<'a>,
    /// The rows of K that hold other shards' samples.
    remote_rows: HashMap<SampleId, Row>,
}

struct Subproblem<'a> {
    /// Its first member here, its samples here, and their gradient.
    first: Member,
    ids: Vec<SampleId>,
    gradient: LocalGradient<'a>,
    /// Each member that has been updated, with its number in `gradient`.
    updated: HashMap<Member, Member>,
}

impl<'o, 'a> Session<'o, 'a> {
    pub fn new(matrix: &'o Matrix<'o>, opening: &'o Opening, store: &'a KernelStore<'a>) -> Self {
        let samples = ShardSamples { matrix, opening, store, remote_rows: HashMap::new() };
        Self { samples, subproblems: HashMap::new() }
    }

    /// A reply to each of the round's works, which run side by side.
    pub fn answer(
        &mut self,
        round: Round,
        own: Vec<OwnWork>,
        mut context: Context<'_>,
    ) -> Result<Vec<Bytes>> {
        let start = Instant::now();
        context.choices.overrides = self.samples.opening.overrides;
        round.ended.iter().for_each(|solver| drop(self.subproblems.remove(solver)));
        self.samples.add_remote(&round.vectors)?;
        let take = |work: &Work| (work.solver, self.subproblems.remove(&work.solver), Bytes::new());
        let (mut slots, samples) = (Vec::from_iter(round.works.iter().map(take)), &self.samples);
        let tasks = round.works.into_iter().zip(own).zip(&mut slots);
        context.for_each(
            tasks,
            || (),
            |(), ((work, mut own), (_, subproblem, reply))| {
                if let Some((first, ids)) = own.subproblem.take() {
                    *subproblem = Some(samples.subproblem(first, ids));
                }
                let context =
                    context.until(work.time_left.and_then(|left| start.checked_add(left)));
                *reply = Bytes::from(match subproblem {
                    Some(subproblem) => subproblem.answer(samples, work, own, context)?,
                    // The shards have been opened anew since this solver's last round.
                    None => encode_reply(Err::<(), _>(Error::ShardLost))?,
                });
                Ok(())
            },
        )?;
        let put_back = |(solver, subproblem, reply): (_, Option<_>, _)| {
            self.subproblems.extend(subproblem.map(|subproblem| (solver, subproblem)));
            reply
        };
        Ok(slots.into_iter().map(put_back).collect())
    }
}

impl<'a> ShardSamples<'_, 'a> {
    /// Gives a row of K to each of these samples that is another shard's.
    fn add_remote(&mut self, vectors: &[(SampleId, SparseRow)]) -> Result<()> {
        let own = self.opening.first.get()..self.opening.first.get() + self.matrix.rows();
        let remote = vectors.iter().filter(|vector| !own.contains(&vector.0.get()));
        let matrix =
            Matrix::of_rows(self.matrix.columns(), remote.clone().map(|vector| &vector.1))?;
        let rows = self.store.gram.rows().map_or(Ok(Vec::new()), |rows| rows.append(&matrix))?;
        self.remote_rows.extend(remote.map(|vector| vector.0).zip(rows));
        Ok(())
    }

    fn subproblem(&self, first: Member, ids: Vec<SampleId>) -> Subproblem<'a> {
        let row_of =
            |id: &SampleId| Row::from(self.opening.ids.partition_point(|listed| listed < id));
        let gradient = LocalGradient::new(self.store, &Vec::from_iter(ids.iter().map(row_of)));
        Subproblem { first, ids, gradient, updated: HashMap::new() }
    }
}

impl Subproblem<'_> {
    fn answer(
        &mut self,
        samples: &ShardSamples<'_, '_>,
        work: Work,
        own: OwnWork,
        context: Context<'_>,
    ) -> Result<Vec<u8>> {
        if let Some(begin) = own.begin {
            self.gradient.reset(begin.sides, |member| begin.offsets[member.get()], begin.precision);
        }
        for (member, id) in work.first_updates {
            let local = self.own(member);
            let local = local.unwrap_or_else(|| self.gradient.add_column(samples.remote_rows[&id]));
            self.updated.insert(member, local);
        }
        // Every operation is applied even when time has run out, so that the coefficients stay true.
        let (mut done, mut offsets) = (Ok(()), own.offsets.into_iter());
        for mut operation in work.operations {
            self.renumber(&mut operation, &mut offsets);
            done = done.and(self.gradient.apply(operation, context));
        }
        match work.question {
            Question::Nothing => encode_reply(done),
            Question::Scan(request) => {
                encode_reply(done.and_then(|()| self.scan(samples, request, context)))
            }
            Question::Kb => encode_reply(done.and_then(|()| Ok(self.gradient.kb(context)?.raw))),
        }
    }

    /// The number in `gradient` of a member that is one of this shard's own.
    fn own(&self, member: Member) -> Option<Member> {
        member.0.checked_sub(self.first.0).map(Member).filter(|own| own.get() < self.ids.len())
    }

    fn renumber(
        &self,
        operation: &mut Operation,
        offsets: &mut impl Iterator<Item = GradientOffsets>,
    ) {
        match operation {
            Operation::Update(changes) => {
                for change in changes {
                    change.offsets =
                        self.own(change.member).and_then(|_| offsets.next()).unwrap_or_default();
                    change.member = self.updated[&change.member];
                }
            }
            Operation::Recompute(members) => {
                *members = members.iter().filter_map(|&member| self.own(member)).collect();
            }
            _ => {}
        }
    }

    fn scan(
        &mut self,
        samples: &ShardSamples<'_, '_>,
        mut request: ScanRequest,
        context: Context<'_>,
    ) -> Result<Scanned> {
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
            let features = is_new
                .then(|| features(samples.matrix, self.ids[own.get()], samples.opening.first));
            Some(CandidateRow { member, kb: self.gradient.kb_of(own), features })
        });
        Ok((scan, rows.collect()))
    }
}
