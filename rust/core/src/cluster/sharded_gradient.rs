//! Kb across the shards. Operations wait for the next question, so an outer iteration of the solver
//! is one round trip.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::de::DeserializeOwned;
use typed_index_collections::TiVec;

use super::checkpoint::Checkpoint;
use super::connection::within;
use super::link::Link;
use super::messages::{
    Beginning, CandidateRow, OwnWork, Question, Scanned, SolverId, Work, decode_reply, failed,
};
use super::rounds::Rounds;
use crate::data::{Index, Member, Row, SampleId};
use crate::error::{Error, Result};
use crate::kernel::{Gram, probe};
use crate::matrix::Submatrix;
use crate::plan::Plan;
use crate::runtime::{Context, Precision};
use crate::solver::{
    self, DualState, Gradient, GradientOffsets, KktBounds, KktScan, Operation, Problem,
    ScanRequest, Settings, Solution, Solver,
};

/// Changes in one message, which bounds its size when a solve begins far from zero.
const CHANGES_AT_ONCE: usize = 1 << 15;
/// The shards together list this many times the candidates that are wanted.
const SURPLUS: usize = 3;

/// What a fit's solvers share on the coordinator.
pub(super) struct Coordinator<'a> {
    pub link: &'a Link<'a>,
    pub rounds: Rounds<'a>,
    pub checkpoint: Mutex<Option<Checkpoint<'a>>>,
}

impl<'a> Coordinator<'a> {
    pub fn checkpoint(&self) -> MutexGuard<'_, Option<Checkpoint<'a>>> {
        self.checkpoint.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct ShardedGradient<'c, 'a> {
    coordinator: &'c Coordinator<'a>,
    solver: SolverId,
    /// Only a subproblem's first solve is saved. Later ones are its folds.
    checkpoint_key: Option<u64>,
    ids: TiVec<Member, SampleId>,
    /// Whether the shards have had an update of each member.
    is_updated: TiVec<Member, bool>,
    precision: Precision,
    /// Whether the shards have this subproblem; and what they have yet to hear.
    is_assigned: bool,
    begin: Option<(usize, Vec<GradientOffsets>)>,
    operations: Vec<Operation>,
    /// What the last scan found. Its candidates are by increasing member.
    bounds: KktBounds,
    candidates: Vec<CandidateRow>,
}

impl Drop for ShardedGradient<'_, '_> {
    fn drop(&mut self) {
        self.coordinator.rounds.end_solver(self.solver);
    }
}

impl<'c, 'a> ShardedGradient<'c, 'a> {
    pub fn new(
        coordinator: &'c Coordinator<'a>,
        ids: Vec<SampleId>,
        checkpoint_key: Option<u64>,
    ) -> Self {
        Self {
            coordinator,
            solver: coordinator.rounds.new_solver(),
            checkpoint_key,
            is_updated: vec![false; ids.len()].into(),
            ids: ids.into(),
            precision: Precision::F64,
            is_assigned: false,
            begin: None,
            operations: Vec::new(),
            bounds: KktBounds::default(),
            candidates: Vec::new(),
        }
    }

    /// The kernel matrix of these samples, here on the coordinator.
    fn gram(&self, ids: &[SampleId], context: Context<'_>) -> Result<Gram<'static>> {
        let link = self.coordinator.link;
        link.gram(link.features(ids.iter().copied(), context)?.into_iter(), context)
    }

    fn save(&self, change: impl FnOnce(&mut Checkpoint<'_>, u64) -> Result<()>) -> Result<()> {
        let mut checkpoint = self.coordinator.checkpoint();
        checkpoint.as_mut().zip(self.checkpoint_key).map_or(Ok(()), |(file, key)| change(file, key))
    }

    /// Sends all that is waiting, with a question for each shard.
    fn ask<A: DeserializeOwned>(
        &mut self,
        question: Question,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let (begin, operations) = (self.begin.take(), std::mem::take(&mut self.operations));
        let changes = operations.iter().flat_map(|operation| match operation {
            Operation::Update(changes) => &changes[..],
            _ => &[],
        });
        let own_work = |span: &Range<SampleId>| {
            let (own, precision) = (within(&self.ids.raw, span), self.precision);
            let own_changes = changes.clone().filter(|change| own.contains(&change.member.get()));
            OwnWork {
                offsets: own_changes.map(|change| change.offsets).collect(),
                subproblem: (!self.is_assigned)
                    .then(|| (own.start.into(), self.ids.raw[own.clone()].to_vec())),
                begin: begin.as_ref().map(|(sides, all)| Beginning {
                    sides: *sides,
                    offsets: all[own].to_vec(),
                    precision,
                }),
            }
        };
        let own = self.coordinator.link.connection.spans.iter().map(own_work).collect();
        let first_updates = changes.filter_map(|change| self.first_update(change.member)).collect();
        let (solver, time_left) = (self.solver, context.time_left());
        let work = Work { solver, time_left, first_updates, operations, question };
        let replies = self.coordinator.rounds.ask((work, own), context);
        let answers = replies.and_then(|all| all.iter().map(|reply| decode_reply(reply)).collect());
        self.is_assigned = !matches!(answers, Err(Error::ShardLost));
        if !self.is_assigned {
            self.is_updated.raw.fill(false);
        }
        answers
    }

    /// A member's place among the candidates.
    fn candidate(&self, member: Member) -> Option<usize> {
        self.candidates.binary_search_by_key(&member, |row| row.member).ok()
    }

    /// A member with its id, if it is updated for the first time. The link then keeps its features.
    fn first_update(&mut self, member: Member) -> Option<(Member, SampleId)> {
        if std::mem::replace(&mut self.is_updated[member], true) {
            return None;
        }
        if let Some(features) =
            self.candidate(member).and_then(|at| self.candidates[at].features.take())
        {
            self.coordinator.link.kept[self.ids[member]].get_or_init(|| features.into());
        }
        Some((member, self.ids[member]))
    }
}

impl Solver for ShardedGradient<'_, '_> {
    /// A known Kb would cost more to send than to compute, and a lost shard's follows from the
    /// variables in the same way.
    fn solve(
        &mut self,
        problem: &mut Problem,
        _: Option<&DualState>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Solution> {
        let mut iterations = 0;
        loop {
            match solver::solve(self, problem, None, (settings, &mut iterations), context) {
                Err(Error::ShardLost) => {}
                outcome => return outcome,
            }
        }
    }

    fn variance(&mut self, context: Context<'_>) -> Result<f64> {
        let ids: Vec<SampleId> = probe(&self.ids.raw).collect();
        self.gram(&ids, context)?.variance(&Vec::from_iter(Row::all(ids.len())), context)
    }
}

impl Gradient for ShardedGradient<'_, '_> {
    fn plan(&self) -> Plan {
        self.coordinator.link.plan
    }

    fn error_scale(&self, member: Member) -> f64 {
        self.coordinator.link.error_scales[self.ids[member]]
    }

    fn error_share(&mut self, terms: &[(Member, f64)], context: Context<'_>) -> Result<f64> {
        let (ids, weights): (Vec<SampleId>, Vec<f64>) =
            terms.iter().map(|&(member, b)| (self.ids[member], b)).unzip();
        self.gram(&ids, context)?
            .rbf_error_share(&Vec::from_iter(Row::all(ids.len()).zip(weights)), context)
    }

    fn begin(&mut self, problem: &Problem, _: Option<&DualState>, precision: Precision) {
        self.begin = Some((
            problem.sides(),
            problem.members().map(|member| problem.offsets(member)).collect(),
        ));
        (self.operations, self.bounds, self.precision) =
            (Vec::new(), KktBounds::default(), precision);
        if let Some((file, key)) = self.coordinator.checkpoint().as_mut().zip(self.checkpoint_key) {
            file.forget(key);
        }
    }

    fn apply(&mut self, operation: Operation, context: Context<'_>) -> Result<()> {
        let Operation::Update(changes) = operation else {
            self.operations.push(operation);
            return Ok(());
        };
        self.save(|file, key| file.record(key, &changes))?;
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
            self.operations.push(Operation::Update(part.to_vec()));
        }
        outcome
    }

    fn scan(&mut self, request: &ScanRequest, context: Context<'_>) -> Result<KktScan> {
        let shards = self.coordinator.link.connection.spans.len();
        let quota = |count: usize| count.min((SURPLUS * count).div_ceil(shards));
        let (violators, neighbours) = (quota(request.violators), quota(request.neighbours));
        // The last bounds stand in for those of the other shards.
        let other_bounds = self.bounds.merge(request.other_bounds);
        let own = ScanRequest { violators, neighbours, other_bounds, ..request.clone() };
        let answers: Vec<Scanned> = self.ask(Question::Scan(own), context)?;
        let (parts, rows): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
        self.candidates = rows.into_iter().flatten().collect();
        KktScan::merge(parts, request, context).inspect(|scan| self.bounds = scan.bounds)
    }

    fn submatrix(
        &mut self,
        members: &[Member],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let link = self.coordinator.link;
        let found = members.iter().map(|member| {
            let CandidateRow { kb, features, .. } = &self.candidates[self.candidate(*member)?];
            let kept = || link.kept[self.ids[*member]].get().map(Box::as_ref);
            Some((*kb, features.as_ref().or_else(kept)?))
        });
        let (kb, rows): (Vec<f64>, Vec<_>) =
            found.collect::<Option<_>>().ok_or_else(|| failed("a shard left out a sample"))?;
        out.resize(members.len(), self.precision)?;
        out.compute(
            &link.gram(rows.into_iter(), context)?,
            &Vec::from_iter(Row::all(members.len())),
            context,
        )?;
        Ok(kb)
    }

    fn kb(&mut self, context: Context<'_>) -> Result<TiVec<Member, f64>> {
        Ok(self.ask::<Vec<f64>>(Question::Kb, context)?.concat().into())
    }

    fn finish(&mut self) -> Result<()> {
        self.save(|file, _| file.write())?;
        self.checkpoint_key = None;
        Ok(())
    }
}
