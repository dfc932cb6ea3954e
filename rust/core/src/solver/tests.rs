//! The working set's QP and Newton's method, against closed forms and brute force.

use super::working_set_qp::{WorkingSetLayout, WorkingSetQp};
use super::{Cholesky, Problem, ToleranceScale, Variable, newton};
use crate::data::{Index, Var};
use crate::runtime::{Context, Execution, Experiment, Real, SimdLevel};

/// A problem with a dense matrix.
struct Small {
    problem: Problem,
    matrix: Vec<f64>,
}

fn in_context<R: Send>(execution: Execution<'_>, work: impl FnOnce(Context<'_>) -> R + Send) -> R {
    execution.run(0.0, |context| Ok(work(context))).unwrap()
}

impl Small {
    /// K = XX' for random X with these scales of its columns. Variables alternate in sign.
    fn random(size: usize, scales: &[f64], groups: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let x: Vec<Vec<f64>> = (0..size)
            .map(|_| scales.iter().map(|scale| scale * (random.f64() - 0.5)).collect())
            .collect();
        let matrix = x
            .iter()
            .flat_map(|u| x.iter().map(move |v| u.iter().zip(v).map(|(a, b)| a * b).sum()))
            .collect();
        let variable = |i: usize| {
            let sign = if i.is_multiple_of(2) { 1.0 } else { -1.0 };
            Variable {
                group: i / 2 % groups,
                ..Variable::up_to(sign * (0.5 + random.f64()), sign * random.f64())
            }
        };
        let variables = (0..size).map(variable).collect();
        Self {
            problem: Problem {
                variables,
                per_member: 1,
                totals: [0.0; 2],
                scale: ToleranceScale::Fixed(1.0),
            },
            matrix,
        }
    }

    fn kb(&self, values: &[f64]) -> Vec<f64> {
        self.matrix
            .chunks(values.len())
            .map(|row| row.iter().zip(values).map(|(k, b)| k * b).sum())
            .collect()
    }

    fn values(&self) -> Vec<f64> {
        self.problem.variables.iter().map(|variable| variable.value).collect()
    }

    fn objective(&self, values: &[f64]) -> f64 {
        let terms = self.kb(values).into_iter().zip(values).zip(&self.problem.variables);
        terms.map(|((kb, b), variable)| b * (kb / 2.0 - variable.linear_term)).sum()
    }

    /// The most by which one variable's gradient exceeds that of another that could take from it.
    fn gap(&self) -> f64 {
        let all: Vec<_> = self
            .problem
            .variables
            .iter()
            .zip(self.kb(&self.values()))
            .map(|(v, kb)| (v, kb - v.linear_term))
            .collect();
        let pairs = all.iter().flat_map(|up| all.iter().map(move |low| (up, low)));
        let movable = pairs.filter(|((up, _), (low, _))| {
            up.group == low.group && up.value < up.high && low.value > low.low
        });
        movable.map(|(up, low)| low.1 - up.1).fold(0.0, f64::max)
    }

    /// Solves it as one working set. Returns the SMO iterations, and the change of the objective.
    fn solve<T: Real>(&mut self, target: f64, most: u64, context: Context<'_>) -> (u64, f64) {
        let size = self.problem.variables.len();
        let layout = WorkingSetLayout::new(&Vec::from_iter(Var::all(size)), &self.problem);
        let slots = || layout.members.iter().map(|member| member.get());
        let mut matrix: Vec<T> = slots()
            .flat_map(|i| slots().map(move |j| i * size + j))
            .map(|at| T::of(self.matrix[at]))
            .collect();
        let all = self.kb(&self.values());
        let (bounds, _) =
            self.problem.bounds_and_rho(self.problem.members().zip(all.iter().copied()));
        let mut qp = WorkingSetQp::new(
            &layout,
            &self.problem,
            &mut matrix,
            &Vec::from_iter(slots().map(|i| all[i])),
            &bounds,
        );
        let (effort, mut change) = (qp.solve(target, most, context).unwrap(), 0.0);
        qp.assert_feasible_descent(&layout, &self.problem, true);
        qp.write_back(&layout, &mut self.problem, &mut change);
        (effort.iterations, change)
    }
}

#[test]
fn one_iteration_solves_a_pair_in_closed_form() {
    // With b = (a, -a), the objective is a^2 (4 + 3 - 2) / 2 - 2a.
    for (bound, expected) in [(10.0, 0.4), (0.25, 0.25)] {
        let mut pair = Small::random(2, &[1.0], 1, 0);
        pair.matrix = vec![4.0, 1.0, 1.0, 3.0];
        pair.problem.variables =
            vec![Variable::up_to(bound, 1.0), Variable::up_to(-bound, -1.0)].into();
        let (iterations, _) =
            in_context(Execution::default(), |context| pair.solve::<f64>(1e-12, 99, context));
        assert_eq!((iterations, pair.values()), (1, vec![expected, -expected]));
    }
}

#[test]
fn smo_reaches_the_minimum_that_a_grid_search_finds() {
    for seed in 0..20 {
        let mut small = Small::random(3, &[2.0, 3.0], 1, seed);
        let limits = [0, 1, 2].map(|i| small.problem.variables[Var(i)]).map(|v| (v.low, v.high));
        let grid = |i: usize| (0..=300).map(move |step| f64::from(step) / 300.0 * limits[i].1);
        let points = grid(0)
            .flat_map(|a| grid(2).map(move |c| [a, -a - c, c]))
            .filter(|b| b[1] >= limits[1].0);
        let least = points.map(|b| small.objective(&b)).fold(0.0, f64::min);
        in_context(Execution::default(), |context| small.solve::<f64>(1e-12, 9999, context));
        assert!(
            (least - 0.01..=least + 1e-12).contains(&small.objective(&small.values())),
            "{seed}"
        );
    }
}

#[test]
fn smo_meets_the_kkt_conditions_in_each_precision_and_simd_level() {
    for (simd, seed) in
        SimdLevel::available().into_iter().flat_map(|simd| (0..10).map(move |seed| (simd, seed)))
    {
        let make = || Small::random(37, &[1.0; 50], 1 + seed as usize % 2, seed);
        let (mut single, mut double) = (make(), make());
        let (_, change) =
            in_context(Execution { simd: Some(simd), ..Execution::default() }, |context| {
                single.solve::<f32>(1e-4, 99_999, context);
                double.solve::<f64>(1e-10, 99_999, context)
            });
        assert!(
            single.gap() < 2e-4 && double.gap() < 1.01e-10,
            "{} {}",
            single.gap(),
            double.gap()
        );
        assert!((change - double.objective(&double.values())).abs() < 1e-10);
    }
}

#[test]
fn newton_solves_an_ill_conditioned_set_that_smo_does_not() {
    let solve = |forced: &[(&str, bool)]| {
        let (mut small, experiment) = (
            Small::random(40, &[1.0, 10.0, 1e3, 1e4], 2, 0),
            Experiment::new(forced.iter().copied()).unwrap(),
        );
        in_context(
            Execution { experiment: Some(&experiment), ..Execution::default() },
            |context| small.solve::<f64>(1e-6, 20_000, context),
        );
        (small.gap(), experiment.trace().contains_key("newton"))
    };
    std::assert_matches!(solve(&[]), (..2e-6, true));
    std::assert_matches!(solve(&[("newton", false)]), (0.01.., false));
}

#[test]
fn newton_ends_at_the_minimum_or_at_a_bound_before_it() {
    // With the identity, the minimum is the start less the gradient's deviation from its mean.
    for (low, expected) in [(-9.0, [2.0, 1.0, -3.0]), (-1.5, [1.25, 0.25, -1.5])] {
        let mut variables = [Variable { low, high: 9.0, ..Variable::default() }; 3];
        let descend = |context: Context<'_>| {
            newton::descend(
                &mut variables,
                vec![0.0, 1.0, 5.0],
                |i, j| f64::from(i == j),
                1e9,
                context,
            )
        };
        Execution::default().run(0.0, descend).unwrap();
        assert!(
            variables.iter().zip(expected).all(|(v, expected)| (v.value - expected).abs() < 1e-12),
            "{variables:?}"
        );
    }
}

#[test]
fn a_factor_solves_its_system_after_variables_are_removed() {
    let size = 250;
    let mut small = Small::random(size, &[1.0; 400], 1, 0);
    in_context(Execution::default(), |context| {
        assert!(
            Cholesky::new(2, |i, j| if i == j { 1.0 } else { 2.0 }, context).unwrap().is_none()
        );
        let mut factor =
            Cholesky::new(size, |i, j| small.matrix[i * size + j], context).unwrap().unwrap();
        for removed in [0, 200, size - 1] {
            assert!(factor.remove(removed));
            for other in 0..size {
                let identity = f64::from(other == removed);
                (small.matrix[removed * size + other], small.matrix[other * size + removed]) =
                    (identity, identity);
            }
            let expected: Vec<f64> = (0..size).map(|i| (i as f64).cos()).collect();
            let solved = factor.solve(small.kb(&expected), context.simd);
            assert!(solved.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10));
        }
    });
}
