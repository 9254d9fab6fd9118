//! Pins what the engine observes, so that a build, an instruction set or a thread count that
//! changes a bit is caught. A deliberate change to the model changes these; the other tests say
//! whether it is right.

use std::path::Path;

use rayon::prelude::*;
use skewsim::{Overrides, scenario, sim};

use crate::sandbox::Sandbox;

/// Between them they reach every loop that has a vector form.
const PINNED: [(&str, u32); 6] = [
    ("w1-a", 0x33eb_f536),
    ("w1-b", 0x784c_43fc),
    ("throttle", 0xe780_ca58),
    ("random-salt", 0xd393_52c3),
    ("pool-ordered", 0x011a_75a6),
    ("rebalance-storm", 0x7030_fbcc),
];

fn cases() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cases"))
}

#[test]
fn observations_match_their_pinned_digests() {
    let digests: Vec<_> = (PINNED.par_iter())
        .map(|&(name, _)| {
            let overrides = Overrides { set: vec!["duration=8s".into()], seed: None };
            let scenario = scenario::load(&cases().join(format!("{name}.toml")), &overrides);
            let observed = sim::simulate(&scenario.unwrap()).unwrap();
            (name, crc32fast::hash(format!("{observed:?}").as_bytes()))
        })
        .collect();
    assert_eq!(digests, PINNED);
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let [one, four] = ["1", "4"].map(|threads| {
        let sandbox = Sandbox::with(&[]);
        let line = "sweep --example crash --vary groups.fulfilment.consumers=3..6 --seeds 3 --json";
        sandbox.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout
    });
    assert!(one.len() > 1000 && one == four);
}
