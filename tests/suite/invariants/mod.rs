//! Generated scenarios with random faults, held to the engine's invariants.

mod generate;
mod hold;

use rayon::prelude::*;

/// A merger's timeout on a shared sink, and the commit time under `before_batch`.
const ONCE_FAILED: [u64; 3] = [2430, 5034, 9421];

/// `SKEWSIM_CASES=20000` runs more.
#[test]
fn every_generated_scenario_holds_the_invariants() {
    let cases: u64 = std::env::var("SKEWSIM_CASES").map_or(300, |it| it.parse().unwrap());
    let accepted =
        (0..cases).into_par_iter().chain(ONCE_FAILED).map(generate::case).filter(|case| {
            let held = std::panic::catch_unwind(|| hold::hold(case));
            held.unwrap_or_else(|_| panic!("this scenario replays the failure:\n\n{}", case.text))
        });
    assert!(accepted.count() as u64 > cases * 3 / 4, "the reader refused too many");
}
