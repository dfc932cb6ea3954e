//! Kb for the samples of one [`ProblemMatrix`], shared among this process's threads.

use std::ops::Range;

use typed_index_collections::TiVec;

use super::gradient::{Change, DualState, Gradient, Operation};
use super::kkt::{GradientOffsets, KktBounds, sign_of};
use super::scan::{KktScan, ScanRequest};
use super::shrinking::{ActiveSet, Shrunk};
use super::{Problem, Settings, Solution, Solver};
use crate::data::{Index, Member, Position, Row};
use crate::error::Result;
use crate::matrix::{KernelStore, ProblemMatrix, Submatrix, Terms};
use crate::plan::Plan;
use crate::runtime::{Context, Precision};

pub(crate) struct LocalGradient<'a> {
    matrix: ProblemMatrix<'a>,
    /// Each member's row of K and its b. Those from [`add_column`](Self::add_column) come last.
    rows: TiVec<Member, Row>,
    coefficients: TiVec<Member, f64>,
    error_scales: TiVec<Member, f64>,
    active: ActiveSet,
    /// The latest comes last.
    shrunk: Vec<Shrunk>,
    /// The active samples that the last scan found could not be shrunk.
    unshrinkable: usize,
    /// The members whose Kb has been recomputed in float64 since the last update.
    exact: Vec<Member>,
    /// Whether a solve has begun from zero, with no update or shrinking yet.
    is_blank: bool,
}

/// Changes of coefficients, by increasing member, so that no sum depends on the positions.
struct Steps {
    rows: Vec<Row>,
    weights: Vec<f64>,
}

impl Steps {
    fn terms(&self) -> Terms<'_> {
        (&self.rows, &self.weights)
    }
}

impl Solver for LocalGradient<'_> {
    fn solve(
        &mut self,
        problem: &mut Problem,
        known: Option<&DualState>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Solution> {
        super::solve(self, problem, known, (settings, &mut 0), context)
    }

    fn variance(&mut self, context: Context<'_>) -> Result<f64> {
        self.matrix.variance(&self.rows.raw, context)
    }
}

impl Gradient for LocalGradient<'_> {
    fn plan(&self) -> Plan {
        *self.matrix.plan()
    }

    fn error_scale(&self, member: Member) -> f64 {
        self.error_scales[member]
    }

    fn error_share(&mut self, terms: &[(Member, f64)], context: Context<'_>) -> Result<f64> {
        let by_row: Vec<_> = terms.iter().map(|&(member, b)| (self.rows[member], b)).collect();
        self.matrix.error_share(&by_row, context)
    }

    fn begin(&mut self, problem: &Problem, known: Option<&DualState>, precision: Precision) {
        self.reset(problem.sides(), |member| problem.offsets(member), precision);
        if let Some(known) = known {
            self.coefficients.clone_from(&known.coefficients);
            self.active.kb = self.active.members.iter().map(|&member| known.kb[member]).collect();
            self.is_blank = false;
        }
    }

    fn apply(&mut self, operation: Operation, context: Context<'_>) -> Result<()> {
        match operation {
            Operation::Update(changes) => self.update(&changes, context),
            Operation::Shrink(bounds) => self.shrink(&bounds, context),
            Operation::Unshrink => self.unshrink(context),
            Operation::Verify { bounds, error_bound, all_support } => self.recompute_exact(
                &self.unverified(&bounds, error_bound, all_support, context),
                context,
            ),
            Operation::Recompute(members) => self.recompute_exact(&members, context),
        }
    }

    fn scan(&mut self, request: &ScanRequest, context: Context<'_>) -> Result<KktScan> {
        let (active, bounds) = (&self.active, KktScan::bounds(&self.active, context));
        let mut scan = KktScan::default();
        if request.violators > 0 {
            let middle = |side: usize| sign_of(side) * bounds.0[side / 2].middle();
            let inside_margin =
                || Position::all(active.len).filter(|&at| active.is_within(at, middle)).count();
            self.matrix.forecast(inside_margin, context)?;
            let mut similarity = None;
            if let Some(pivot) = request.pivot {
                let row = similarity.insert(vec![0.0; active.len]);
                self.matrix.add_product(
                    (&[self.rows[pivot]], &[1.0]),
                    0..active.len,
                    row,
                    context,
                )?;
            }
            scan = KktScan::list(active, &bounds, similarity.as_deref(), request, context)?;
            self.unshrinkable = scan.unshrinkable;
        }
        Ok(KktScan {
            bounds,
            active: active.len,
            shrunk: active.members.len() - active.len,
            exact: self.exact.len(),
            ..scan
        })
    }

    fn submatrix(
        &mut self,
        members: &[Member],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let positions: Vec<Position> =
            members.iter().map(|&member| self.active.positions[member]).collect();
        self.matrix.submatrix(&positions, out, context)?;
        Ok(positions.into_iter().map(|position| self.active.kb[position]).collect())
    }

    fn kb(&mut self, _: Context<'_>) -> Result<TiVec<Member, f64>> {
        Ok(self.active.positions.iter().map(|&position| self.active.kb[position]).collect())
    }
}

impl<'a> LocalGradient<'a> {
    /// Member i is row `rows[i]` of the store's kernel matrix.
    pub fn new(store: &'a KernelStore<'a>, rows: &[Row]) -> Self {
        Self {
            matrix: ProblemMatrix::new(store, rows),
            rows: rows.to_vec().into(),
            coefficients: vec![0.0; rows.len()].into(),
            error_scales: rows.iter().map(|&row| store.gram.error_scale(row)).collect(),
            active: ActiveSet::new(rows.len()),
            shrunk: Vec::new(),
            unshrinkable: rows.len(),
            exact: Vec::new(),
            is_blank: false,
        }
    }

    /// Makes every sample active, with b at zero.
    pub fn reset(
        &mut self,
        sides: usize,
        offsets: impl Fn(Member) -> GradientOffsets,
        precision: Precision,
    ) {
        self.matrix.set_precision(precision);
        self.active.reset(sides, offsets);
        self.coefficients.raw.fill(0.0);
        self.shrunk.clear();
        (self.unshrinkable, self.exact, self.is_blank) = (self.active.len, Vec::new(), true);
    }

    /// Adds a member whose b enters the others' Kb, and whose own Kb is not kept. Its b is zero.
    pub fn add_column(&mut self, row: Row) -> Member {
        self.coefficients.push(0.0);
        self.error_scales.push(self.matrix.error_scale(row));
        self.rows.push_and_get_key(row)
    }

    pub fn kb_of(&self, member: Member) -> f64 {
        self.active.kb_of(member)
    }

    /// What has changed since each of these members had the coefficient beside it.
    fn steps_since(&self, before: impl Iterator<Item = (Member, f64)>) -> Steps {
        let most = before.size_hint().1.unwrap_or(self.rows.len());
        let (mut rows, mut weights, mut count) = (vec![Row(0); most], vec![0.0; most], 0);
        // Written always and kept by count, since changes fall too irregularly for a branch.
        before.for_each(|(member, old)| {
            let step = self.coefficients[member] - old;
            (rows[count], weights[count]) = (self.rows[member], step);
            count += usize::from(step != 0.0);
        });
        rows.truncate(count);
        weights.truncate(count);
        Steps { rows, weights }
    }

    fn add_steps(&mut self, steps: &Steps, span: Range<usize>, context: Context<'_>) -> Result<()> {
        self.matrix.add_product(steps.terms(), span, &mut self.active.kb.raw, context)
    }

    fn update(&mut self, changes: &[Change], context: Context<'_>) -> Result<()> {
        self.exact.clear();
        let mut before = Vec::with_capacity(changes.len());
        for &Change { member, coefficient, offsets } in changes {
            before.push((member, std::mem::replace(&mut self.coefficients[member], coefficient)));
            if member.get() < self.active.members.len() {
                self.active.set_offsets(member, offsets);
            }
        }
        let (is_start, precision) = (std::mem::take(&mut self.is_blank), self.matrix.precision());
        if is_start
            && !changes.is_empty()
            && self.matrix.plan().starts_afresh(precision, context.choices)
        {
            return self.recompute(
                &Vec::from_iter(Member::all(self.active.len)),
                precision,
                context,
            );
        }
        // A start's bounds are only a guess.
        if !is_start {
            let settled = before.iter().filter(|it| it.1 == 0.0 && self.active.is_bounded(it.0));
            self.matrix.bypass(settled.map(|it| self.rows[it.0]), context);
        }
        self.add_steps(&self.steps_since(before.into_iter()), 0..self.active.len, context)
    }

    fn shrink(&mut self, bounds: &KktBounds, context: Context<'_>) -> Result<()> {
        let (share, end) = (
            self.matrix.plan().shrinking_share(self.matrix.precision(), context.choices),
            self.active.len,
        );
        if self.unshrinkable as f64 >= share * end as f64 {
            return Ok(());
        }
        context.record("shrink");
        let swaps = self.active.shrink(bounds.shrink_thresholds(), context);
        self.shrunk.push(Shrunk::new(&self.active, end, &self.coefficients));
        self.is_blank = false;
        self.matrix.swap(&swaps, self.active.len..end, context)
    }

    /// Reconstructs the gradient. Each sample pays only for what has moved since it was shrunk.
    fn unshrink(&mut self, context: Context<'_>) -> Result<()> {
        context.record("unshrink");
        while let Some(shrunk) = self.shrunk.pop() {
            self.active.len = shrunk.positions.end;
            let missed = self.steps_since(shrunk.coefficients(self.rows.len()));
            self.add_steps(&missed, shrunk.positions, context)?;
        }
        Ok(())
    }

    /// Computes Kb afresh for these members, which are in order.
    fn recompute(
        &mut self,
        members: &[Member],
        precision: Precision,
        context: Context<'_>,
    ) -> Result<()> {
        let is_symmetric = self.matrix.gains_by_symmetry();
        let (own, others): (Vec<Member>, Vec<Member>) =
            members.iter().partition(|&&member| is_symmetric && self.coefficients[member] != 0.0);
        let mut skipped = own.iter().peekable();
        let rest = self.rows.keys().filter(|member| skipped.next_if_eq(&member).is_none());
        let from_zero = |member: Member| (member, 0.0);
        let steps = [
            self.steps_since(own.iter().copied().map(from_zero)),
            self.steps_since(rest.map(from_zero)),
        ];
        let targets: Vec<Row> = others.iter().map(|&member| self.rows[member]).collect();
        let kb = self.matrix.product(
            precision,
            steps.each_ref().map(Steps::terms),
            &targets,
            context,
        )?;
        own.iter()
            .chain(&others)
            .zip(kb)
            .for_each(|(&member, kb)| self.active.kb[self.active.positions[member]] = kb);
        Ok(())
    }

    fn recompute_exact(&mut self, members: &[Member], context: Context<'_>) -> Result<()> {
        if !members.is_empty() {
            self.recompute(members, Precision::F64, context)?;
            self.exact.extend(members);
        }
        Ok(())
    }

    /// The members, in order, whose Kb [`Operation::Verify`] has yet to recompute.
    fn unverified(
        &self,
        bounds: &KktBounds,
        error_bound: f64,
        all_support: bool,
        context: Context<'_>,
    ) -> Vec<Member> {
        let mut is_exact = TiVec::<Member, _>::from(vec![false; self.active.len]);
        self.exact.iter().for_each(|&member| is_exact[member] = true);
        let lowest = bounds.keys();
        let matters = |member: &Member| {
            let error = error_bound * self.error_scale(*member);
            let is_near = self.active.is_within(self.active.positions[*member], |side| {
                f64::MAX.min(lowest[side] + error)
            });
            (is_near || all_support && self.coefficients[*member] != 0.0) && !is_exact[*member]
        };
        self.active
            .map_runs(context, |run| Vec::from_iter(run.map(Member::from).filter(matters)))
            .concat()
    }
}
