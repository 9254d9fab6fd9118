//! Holds generated scenarios to the reference mode, to a naive checker and to the invariants.

mod coverage;
pub mod fixture;
mod gains;
pub(crate) mod generate;
pub mod history;
mod invariants;
mod naive;
mod stages;
pub mod switches;

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use self::generate::Case;
use super::fast_path::FastPath;
use super::{simulate, simulate_in_blocks};
use crate::model::Scenario;
use crate::observed::Observations;
use crate::scenario::{self, Overrides};

/// Each scenario is also run with one of these numbers of records in a block.
const SMALL_BLOCKS: [u64; 3] = [1, 7, 100];

fn parse(text: &str) -> Option<Scenario> {
    scenario::parse(text, &Overrides::default()).ok()
}

/// Runs a scenario in every way, which must all agree. Also returns the fast paths that it took.
fn run_every_way(scenario: &Scenario, small_blocks: &[u64]) -> (Observations, BTreeSet<FastPath>) {
    let (usual, taken) = switches::without(&[], || simulate(scenario).unwrap());
    let reference = || switches::without(FastPath::ALL, || simulate(scenario).unwrap());
    let ((reference, taken_by_reference), history) = history::of(reference);
    assert_eq!(taken_by_reference, BTreeSet::new());
    // A consumer that is about to close may end a block at each attempt's start.
    let most = 100 + history.attempts.len() as u64;
    assert!(history.tiny_blocks < most, "it crept through {} tiny blocks", history.tiny_blocks);
    naive::assert_agrees(scenario, &history, &reference);
    stages::assert_balanced(scenario, &history, &reference);
    assert_same(&usual, &reference, "the reference mode");
    for &records in small_blocks {
        let small = simulate_in_blocks(scenario, records, &mut |_| ControlFlow::Continue(()));
        assert_same(&usual, &small.unwrap(), "a smaller block");
    }
    (usual, taken)
}

/// Names the first field that differs, since the whole is too long to read.
fn assert_same(usual: &Observations, other: &Observations, what: &str) {
    if usual != other {
        let (usual, other) = (format!("{usual:#?}"), format!("{other:#?}"));
        let same = usual.lines().zip(other.lines()).take_while(|(a, b)| a == b).count();
        let (mut depth, mut path) = (usize::MAX, Vec::new());
        for line in usual.lines().take(same + 1).collect::<Vec<_>>().into_iter().rev() {
            let indent = line.len() - line.trim_start().len();
            if indent < depth {
                depth = indent;
                path.splice(..0, line.trim().split_once(':').map(|it| it.0));
            }
        }
        let [a, b] = [&usual, &other].map(|it| it.lines().nth(same).unwrap_or_default().trim());
        let field = path.join(".");
        panic!("{what} changed `{field}` from `{a}` to `{b}`");
    }
}

/// Tries every seed, and prints the scenario of each that fails.
fn hold_generated(seeds: Range<u64>, case: impl Fn(u64) -> Case + Sync) {
    let hold = |seed: u64| {
        let case = case(seed);
        // The reader refuses some combinations, which contradict each other.
        let scenario = parse(&case.text)?;
        let block = SMALL_BLOCKS[seed as usize % SMALL_BLOCKS.len()];
        let held = catch_unwind(AssertUnwindSafe(|| {
            let (observed, taken) = run_every_way(&scenario, &[block]);
            invariants::hold(&case, scenario, observed);
            taken
        }));
        Some(
            held.map_err(|_| println!("This scenario failed:\n\n{}", case.text)).map_err(|()| seed),
        )
    };
    let results: Vec<_> = seeds.clone().into_par_iter().filter_map(hold).collect();
    let failed: Vec<_> = results.iter().filter_map(|it| it.as_ref().err()).collect();
    assert!(failed.is_empty(), "the scenarios of these seeds failed: {failed:?}");
    assert!(results.len() > seeds.count() * 3 / 4, "the reader refused too many");
    for path in FastPath::ALL {
        let takers = results.iter().flatten().filter(|taken| taken.contains(path)).count();
        assert!(takers >= 3, "only {takers} scenarios took {path:?}");
    }
}

#[test]
fn generated_scenarios_hold() {
    hold_generated(0..800, generate::case);
}

/// `SKEWSIM_CASES` sets their number, and `SKEWSIM_FIRST_SEED` lets a long hunt go on where it stopped.
#[test]
#[ignore = "takes minutes"]
fn many_more_generated_scenarios_hold() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |it| it.parse().unwrap());
    let first = number("SKEWSIM_FIRST_SEED", 800);
    // The generator tells kinds of case apart by smaller primes.
    let case = |seed| match seed % 23 {
        0 => generate::case(seed),
        _ => generate::case(seed).cut_short(),
    };
    hold_generated(first..first + number("SKEWSIM_CASES", 20_000), case);
}

/// Each file is the smallest scenario that once told two ways of running apart.
#[test]
fn past_faults_stay_fixed() {
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/regressions")).unwrap()
    {
        let path = file.unwrap().path();
        println!("{}", path.display());
        run_every_way(&scenario::load(&path, &Overrides::default()).unwrap(), &SMALL_BLOCKS);
    }
}
