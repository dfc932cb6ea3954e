//! The cluster as the backend of a fit. Solvers that work side by side share their rounds.

use super::checkpoint::Checkpoint;
use super::sharded_gradient::{Coordinator, ShardedGradient};
use crate::data::{Row, SampleId};
use crate::model::Scope;
use crate::plan::Plan;
use crate::runtime::{Context, Strategy};
use crate::solver::Solver;
use crate::train::{Backend, TrainingSet};

pub(super) struct ClusterBackend<'a> {
    pub coordinator: Coordinator<'a>,
    pub set: &'a TrainingSet,
}

impl ClusterBackend<'_> {
    fn ids(&self, rows: &[Row]) -> Vec<SampleId> {
        rows.iter().map(|&row| self.set.ids[row]).collect()
    }
}

impl Backend for ClusterBackend<'_> {
    fn plan(&self) -> Plan {
        self.coordinator.link.plan
    }

    fn solver(&self, rows: &[Row]) -> Box<dyn Solver + '_> {
        Box::new(ShardedGradient::new(&self.coordinator, self.ids(rows), None))
    }

    fn takes_turns(&self) -> bool {
        self.set.decoder.has_outputs() && self.plan().caches_rows()
    }

    fn for_solvers<'c>(&self, context: Context<'c>) -> Context<'c> {
        match context.choose(Strategy::SharedRounds, true) {
            true => context.waiting(),
            false => context.for_work(0.0),
        }
    }

    fn has_checkpoint(&self) -> bool {
        self.coordinator.checkpoint().is_some()
    }

    fn saving_solver(
        &self,
        scope: Scope,
        rows: &[Row],
    ) -> (Box<dyn Solver + '_>, Option<Vec<f64>>) {
        let ids = self.ids(rows);
        let key = Checkpoint::key(scope, &ids);
        let saved = self
            .coordinator
            .checkpoint()
            .as_ref()
            .and_then(|file| file.coefficients(key, ids.len()));
        (Box::new(ShardedGradient::new(&self.coordinator, ids, Some(key))), saved)
    }
}
