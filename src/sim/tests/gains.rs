//! Holds each fast path to the reference at full size, and prints what it gains there.

use std::path::Path;
use std::time::Instant;

use super::switches::without;
use super::{assert_same, simulate};
use crate::scenario::{self, Overrides};
use crate::sim::fast_path::FastPath::{self, *};

const ROUNDS: usize = 7;

/// The file in `benches/cases` that a fast path is meant for.
fn case_of(path: FastPath) -> &'static str {
    match path {
        RememberedPartition | HashAhead | DirectSend | SinglePartition | NoSorting | EnterRuns
        | CountInBulk | NoReplay | NoVersions | Packing => "w1-b",
        CloseInBulk => "w1-a",
        SteadyProducer => "chain",
        KnownLeaders | SteadyAgain => "broker-restart",
        ProducersApart => "two-producers",
        CarriedTenant => "tenant-order",
        FewPartitions => "few-consumers",
        SeveralBrokers => "../everyday/fleet-metrics",
        PoolWithRoom | NarrowTimers | EnterPooled => "pool-ordered",
        UnbufferedPoll => "one-consumer",
        PollFirstChunk => "pool-overloaded",
        IdleCommits => "quiet-week",
        FewerTurns | DrawAhead => "downstream",
        RejoinWithinBlock => "large-deploy",
        PauseWithinBlock => "pauses",
        PartialSorting => "random-salt",
        MergerBypass => "migrate-merge",
        NoLoss => "../everyday/thumbnails",
        KnownFill => "../everyday/log-indexer",
        WorkAhead => "key-shared",
        SharedBuffers => "many-partitions",
    }
}

#[test]
#[ignore = "takes minutes, and its times mean something only in a release build"]
fn each_fast_path_changes_only_the_time_at_full_size() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cases");
    for &path in FastPath::ALL {
        let file = cases.join(case_of(path)).with_extension("toml");
        let scenario = scenario::load(&file, &Overrides::default()).unwrap();
        // A shared machine only ever slows a run down, so the quickest of a few in turns counts.
        let mut quickest = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            let [with, without] = [&[][..], &[path]].map(|off| {
                let start = Instant::now();
                let result = without(off, || simulate(&scenario).unwrap());
                quickest[off.len()] = quickest[off.len()].min(start.elapsed().as_secs_f64());
                result
            });
            assert!(with.1.contains(&path), "{path:?} was not taken");
            assert_same(&with.0, &without.0, &format!("switching off {path:?}"));
        }
        println!("| `{path:?}` | `{}` | {:.2} |", case_of(path), quickest[1] / quickest[0]);
    }
}
