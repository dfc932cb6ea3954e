//! Working set selection: the variables that one outer iteration may move.
//!
//! The set is the worst violators of each side, as in Joachims (1999), with free variables that they
//! are coupled to. Each threshold names the benchmark workload that needs it.

use typed_index_collections::TiVec;

use super::kkt::KktBounds;
use super::newton;
use super::problem::Problem;
use super::scan::{Candidate, KktScan, ScanRequest};
use crate::data::{Index, Var};
use crate::plan::Plan;
use crate::runtime::{Choices, Precision, Strategy};

/// A problem with no more variables than this is one working set (`iris`).
const SINGLE_SET: usize = 128;
/// The usual range of sizes. The largest one's matrix takes 9 MB in float64.
const SMALLEST: usize = 64;
const LARGEST: usize = 1056;
/// A large problem may have up to three times that, with a variable for each so many samples
/// (`covtype-100k`).
const SAMPLES_PER_VARIABLE: usize = 64;
/// The selection cycles after so many selections for each free variable in which the KKT gap has
/// not halved (`plane-300`).
const CYCLING: usize = 10;
/// The SMO iterations for each variable above which neighbours are worth their row of K (`cpu-c100`).
const NEIGHBOUR_DIFFICULTY: f64 = 0.5;
/// A random draw has so many candidates for each variable of the set (`magic`).
const DRAW_PER_VARIABLE: usize = 5;
/// The set is solved until its KKT gap is this share of the whole problem's, or the second share if
/// it is enlarged and so is dear to form (`plane-900`).
const GAP_SHARE: f64 = 0.15;
const ENLARGED_GAP_SHARE: f64 = 0.02;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Every variable.
    Single,
    Usual,
    /// Every variable that cannot be shrunk.
    Final,
    /// Every free variable, and as many of those nearest to violating.
    Enlarged,
}

/// Chooses each working set, from a scan and from how the last one went.
pub(super) struct WorkingSetSelector {
    plan: Plan,
    kind: Kind,
    size: usize,
    /// The newest to the set come first.
    working_set: Vec<Var>,
    is_taken: TiVec<Var, bool>,
    selections: u64,
    /// The last scan, without its lists.
    last: KktScan,
    /// The last set's SMO iterations for each of its variables. Above 1 it was ill-conditioned.
    difficulty: f64,
    halving: Halving,
    /// Both stay set. Newton's method solves the sets of a cycle quickly, so they seem easy.
    is_cycling: bool,
    needs_enlarging: bool,
}

/// When the KKT gap last halved: its value, the cycles spent by then, and the variables selected since.
struct Halving {
    gap: f64,
    cycles: f64,
    selected: usize,
}

impl WorkingSetSelector {
    pub fn new(problem: &Problem, plan: &Plan, choices: Choices<'_>) -> Self {
        let count = problem.variables.len();
        Self {
            plan: *plan,
            kind: if choices.choose(Strategy::SingleSet, count <= SINGLE_SET) {
                Kind::Single
            } else {
                Kind::Usual
            },
            size: 0,
            working_set: Vec::new(),
            is_taken: vec![false; count].into(),
            selections: 0,
            last: KktScan {
                active: problem.members().len(),
                unshrinkable: count,
                ..KktScan::default()
            },
            difficulty: 0.0,
            halving: Halving { gap: f64::INFINITY, cycles: 0.0, selected: 0 },
            is_cycling: false,
            needs_enlarging: false,
        }
    }

    pub fn working_set(&self) -> &[Var] {
        &self.working_set
    }

    /// Whether few variables outside the set could move.
    pub fn is_final(&self) -> bool {
        matches!(self.kind, Kind::Final | Kind::Enlarged)
    }

    /// Whether the next set is to hold every free variable, though they are more than usually fit.
    pub fn is_enlarged(&self) -> bool {
        self.needs_enlarging && self.last.free < newton::MOST_VARIABLES
    }

    pub fn allows_shrinking(&self) -> bool {
        self.kind != Kind::Single && !self.is_enlarged()
    }

    /// See [`GAP_SHARE`].
    pub fn gap_share(&self) -> f64 {
        match self.kind {
            Kind::Single => 1e-9,
            _ if self.is_enlarged() => ENLARGED_GAP_SHARE,
            _ => GAP_SHARE,
        }
    }

    /// Takes note of the SMO iterations that the set took for each of its variables.
    pub fn record_effort(&mut self, difficulty: f64) {
        self.difficulty = difficulty;
    }

    /// A set's matrix costs its size squared, and the update after it its size times the samples.
    fn usual_size(&self, precision: Precision, choices: Choices<'_>) -> usize {
        let KktScan { active, shrunk, free, .. } = self.last;
        let least = self.plan.least_working_set().clamp(SMALLEST, 4 * LARGEST);
        let most = least.max(LARGEST);
        let balanced = 4.0 * (active as f64).powf(0.6);
        let small = self
            .plan
            .most_working_set(precision, active)
            .filter(|_| choices.choose(Strategy::SmallSet, true));
        let factor =
            if choices.choose(Strategy::HardSet, self.difficulty > 1.0) { 1.4 } else { 1.0 };
        let mut size = (factor * balanced.min(small.unwrap_or(f64::INFINITY))) as usize;
        // A cycle ends only in a set that holds all its free variables.
        if free < most && choices.choose(Strategy::CyclingSet, self.is_cycling) {
            size = size.max(2 * free);
        }
        // Many free variables converge sooner in a larger set, which only a large problem repays.
        let large = ((active + shrunk) / SAMPLES_PER_VARIABLE).min(free / 2).min(3 * LARGEST);
        let is_large = size.min(large) > most && choices.choose(Strategy::LargeSet, true);
        size.clamp(least, if is_large { large } else { most }).next_multiple_of(32)
    }

    /// Plans the next set, and returns what [`select`](Self::select) needs a scan to find.
    pub fn request(
        &mut self,
        problem: &Problem,
        precision: Precision,
        support_vectors: usize,
        choices: Choices<'_>,
    ) -> ScanRequest {
        if self.kind == Kind::Single {
            return ScanRequest { carried: problem.members().collect(), ..ScanRequest::default() };
        }
        let (usual, KktScan { unshrinkable, free, .. }) =
            (self.usual_size(precision, choices), &self.last);
        // A set a few times the usual size is cheaper than the many that it replaces (`diabetes`).
        // The usual one is small where outputs share a matrix, so it may be twice that (`sarcos`).
        let later = if self.plan.expects_full(precision) { 6 } else { 3 };
        let most = LARGEST.min(usual * if self.selections == 0 { 2 } else { later });
        (self.kind, self.size) = if self.is_enlarged() {
            (Kind::Enlarged, (2 * free).min(newton::MOST_VARIABLES + LARGEST).next_multiple_of(32))
        } else if choices.choose(Strategy::FinalSet, *unshrinkable <= most) {
            (Kind::Final, 2 * unshrinkable.next_multiple_of(32))
        } else {
            (Kind::Usual, usual)
        };
        let carried =
            self.recent(problem, 0, choices).map(|index| problem.member_of(index)).collect();
        let request = ScanRequest {
            violators: self.size / 2,
            draw_share: 1.0,
            carried,
            ..ScanRequest::default()
        };
        match self.kind {
            Kind::Enlarged => {
                ScanRequest { violators: self.size, other_bounds: KktBounds::WIDEST, ..request }
            }
            Kind::Usual => {
                // The worst violators resemble each other, so moving a few satisfies the rest. Where
                // most support vectors end at a bound, the worst of a random draw make more progress.
                let draws = self.selections > 0
                    && choices.choose(Strategy::RandomDraw, 2 * free < support_vectors);
                let draw_share = if draws {
                    (DRAW_PER_VARIABLE * usual) as f64 / *unshrinkable as f64
                } else {
                    1.0
                };
                // In an ill-conditioned problem the slow directions trade weight among similar
                // samples, so the set needs a whole neighbourhood.
                let is_hard =
                    choices.choose(Strategy::Neighbours, self.difficulty > NEIGHBOUR_DIFFICULTY);
                let neighbours = if is_hard { usual * 3 / 5 } else { 0 };
                let pivot = self.last.pivot.filter(|_| {
                    is_hard
                        && *free > neighbours
                        && choices.choose(Strategy::NearestNeighbours, true)
                });
                let seed = fastrand::Rng::with_seed(self.selections).u32(..);
                ScanRequest {
                    draw_share,
                    seed,
                    neighbours,
                    pivot: pivot.map(Candidate::member),
                    ..request
                }
            }
            Kind::Single | Kind::Final => request,
        }
    }

    /// The last set's free variables, as many as fit beside the `neighbours`. Without them,
    /// successive sets undo each other's work (`housing-linear`).
    fn recent(
        &self,
        problem: &Problem,
        neighbours: usize,
        choices: Choices<'_>,
    ) -> impl Iterator<Item = Var> {
        let count = if choices.choose(Strategy::RecentFree, true) {
            (self.size - neighbours) * 2 / 5
        } else {
            0
        };
        self.working_set
            .iter()
            .copied()
            .filter(|&index| problem.variables[index].is_free())
            .take(count)
    }

    /// Selects the set from the scan of the last request, after so many `cycles` of work.
    pub fn select(
        &mut self,
        problem: &Problem,
        mut scan: KktScan,
        (cycles, support_vectors): (f64, usize),
        choices: Choices<'_>,
    ) {
        self.selections += 1;
        if self.kind == Kind::Single {
            self.working_set = Var::all(problem.variables.len()).collect();
            return;
        }
        let (lists, neighbours) =
            (std::mem::take(&mut scan.violators), std::mem::take(&mut scan.neighbours));
        let mut free: Vec<Var> = self.recent(problem, neighbours.len(), choices).collect();
        free.extend(neighbours.iter().map(|n| problem.worst_variable(n.member(), 2 * n.group())));
        let mut is_new = |index: &Var| !std::mem::replace(&mut self.is_taken[*index], true);
        free.retain(&mut is_new);

        let thresholds = if self.kind == Kind::Enlarged { KktBounds::WIDEST } else { scan.bounds }
            .shrink_thresholds();
        let sides_in_turn = (0..self.size).flat_map(|rank| {
            lists.iter().enumerate().filter_map(move |(side, list)| {
                let candidate = list.get(rank).filter(|it| it.is_within(thresholds[side]))?;
                Some(problem.worst_variable(candidate.member(), side))
            })
        });
        self.working_set = sides_in_turn.filter(is_new).take(self.size - free.len()).collect();
        self.working_set.extend(free);
        self.working_set.iter().for_each(|&index| self.is_taken[index] = false);

        self.halving.selected += self.size;
        if scan.bounds.gap() < self.halving.gap / 2.0 {
            self.halving = Halving { gap: scan.bounds.gap(), cycles, selected: 0 };
        }
        self.is_cycling |= self.halving.selected > CYCLING * scan.free.max(self.size);
        // Newton's method on all the free variables, once cycling has cost as much (`plane-900`).
        let is_due = 2 * scan.free > LARGEST
            && self.halving.selected > 2 * CYCLING * support_vectors
            && cycles - self.halving.cycles > (scan.free as f64).powi(3) / 2.0;
        self.needs_enlarging |=
            scan.free >= SMALLEST && choices.choose(Strategy::EnlargedSet, is_due);
        self.last = scan;
    }
}
