//! What sinks and mergers make of repeated and late records.

use std::collections::BTreeSet;

use super::{Merger, Sinks};
use crate::sim::handling::Finding::{DuplicateEffect, RefusedEffect, StaleEffect};
use crate::sim::handling::Handling;
use crate::sim::tests::fixture::{Fixture, Found, handled, in_turn};
use crate::units::{MILLISECOND as MS, Nanos};

fn write(settings: &str, history: &[Handling]) -> Found {
    let Fixture { setup, catalog, risks } = Fixture::new(settings);
    let (mut sinks, mut seen, mut found) =
        (Sinks::new(&setup, &catalog, &risks), BTreeSet::new(), Vec::new());
    history
        .iter()
        .for_each(|it| sinks.write(it, seen.insert((it.partition, it.offset)), &mut found));
    found
}

#[test]
fn only_a_plain_sink_applies_a_replay() {
    let replay = in_turn(&[0, 1, 0, 1, 2]);
    assert_eq!(write("", &replay), [(DuplicateEffect, 0), (StaleEffect, 0), (DuplicateEffect, 1)]);
    for sink in ["idempotent", "versioned", "transactional"] {
        assert_eq!(write(&format!("sink = '{sink}'"), &replay), [], "{sink}");
    }
}

#[test]
fn only_a_versioned_sink_refuses_what_comes_late() {
    assert_eq!(write("sink = 'versioned'", &in_turn(&[1, 0])), [(RefusedEffect, 0)]);
    for sink in ["plain", "idempotent", "transactional"] {
        assert_eq!(
            write(&format!("sink = '{sink}'"), &in_turn(&[1, 0])),
            [(StaleEffect, 0)],
            "{sink}"
        );
    }
}

#[test]
fn two_groups_on_one_sink_repeat_effects() {
    let both = [handled(0, 0, 10), handled(1, 0, 20)];
    assert_eq!(write("", &both), []);
    assert_eq!(write("effects = 'ledger'", &both), [(DuplicateEffect, 0)]);
}

/// The offset and time of each record that leaves a merger.
fn merge(settings: &str, history: &[Handling]) -> Vec<(u64, Nanos)> {
    let Fixture { setup, catalog, .. } = Fixture::new(settings);
    let (mut merger, mut out) =
        (Merger::new(&setup.groups[0], &setup, &catalog).unwrap(), Vec::new());
    for handling in history {
        while let Some((at, place)) = merger.overdue(handling.at) {
            merger.release(place, at, &mut out);
        }
        merger.accept(handling, &catalog, &mut out);
    }
    out.iter().map(|it| (it.offset, it.at / MS)).collect()
}

#[test]
fn a_merger_restores_order_until_it_times_out() {
    let swapped = in_turn(&[2, 1, 0]);
    assert_eq!(merge("merger = true", &swapped), [(0, 30), (1, 30), (2, 30)]);
    assert_eq!(merge("merger.timeout = '15ms'", &swapped), [(1, 25), (2, 25), (0, 30)]);
}
