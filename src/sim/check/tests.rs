//! Broken histories, to show that the checker can fail.

use super::*;
use crate::observed::TraceKind;
use crate::scenario;
use crate::sim::chance::Chance;
use crate::sim::store::{Entry, Extra};
use crate::units::MILLISECOND as MS;

impl Findings for Vec<(Finding, u64)> {
    fn note(&mut self, finding: Finding, about: &Handling) {
        if !matches!(finding, Finding::Processed | Finding::Delivered) {
            self.push((finding, about.offset));
        }
    }

    /// One every millisecond.
    fn sample_at(&self, time: Nanos) -> Sample {
        time.div_ceil(MS) as Sample
    }
}

/// One order's record number `seq`, at that offset, handled by `lane`'s group at time `at`.
fn handled(lane: u32, seq: u8, at: Nanos) -> Handling {
    let entry = Entry { record: Record::new(0, 7, 0, seq), extra: Extra::default() };
    Handling { at, entry, offset: seq.into(), lane, consumer: 0, outcome: Outcome::Handled }
}

/// The faults found in `history`, with their offsets, and the kinds of trace kept.
fn judge(
    settings: &str,
    history: &[Handling],
    unhandled: &[u8],
) -> (Vec<(Finding, u64)>, Vec<TraceKind>) {
    let group = |name| format!("[groups.{name}]\nconsumers = 1\ncapacity = 1\n{settings}\n");
    let top = "duration = '1s'\ntopics.t.partitions = 1\nproducers.p.rate = 1\n";
    let text = format!("{top}{}{}", group("a"), group("b"));
    let scenario = scenario::parse(&text, &Default::default()).unwrap();
    let catalog = Catalog::new(&scenario, Chance::new(1));
    let mut checker = Checker::new(&scenario.setup, &catalog, [true; 2].into_iter());
    let mut found = Vec::new();
    history.iter().for_each(|handling| checker.judge(handling, &None, &mut found));
    checker.expire(1000 * MS, &mut found);
    unhandled
        .iter()
        .for_each(|&seq| checker.judge_unhandled(&handled(0, seq, 1000 * MS), &mut found));
    (found, checker.evidence.traces().iter().map(|trace| trace.kind).collect())
}

/// The first group handles these, 10 ms apart.
fn in_turn(seqs: &[u8]) -> Vec<Handling> {
    seqs.iter().zip(1..).map(|(&seq, turn)| handled(0, seq, 10 * turn * MS)).collect()
}

#[test]
fn a_sound_history_has_no_faults() {
    assert_eq!(judge("", &in_turn(&[0, 1, 2]), &[3]), (vec![], vec![]));
}

#[test]
fn a_swap_is_one_violation_dated_when_it_was_overtaken() {
    let (found, traces) = judge("", &in_turn(&[0, 2, 3, 1]), &[]);
    assert_eq!(found, [(Finding::Overtaken(20), 1), (Finding::StaleEffect, 1)]);
    assert_eq!(traces, [TraceKind::OrderViolation]);
}

#[test]
fn an_overtaken_record_counts_although_its_turn_never_comes() {
    assert_eq!(judge("", &in_turn(&[1]), &[0, 2]).0, [(Finding::Overtaken(10), 0)]);
}

#[test]
fn a_gap_that_nothing_fills_is_no_violation() {
    assert_eq!(judge("", &in_turn(&[0, 2]), &[]).0, []);
}

#[test]
fn a_replay_is_duplicates_and_no_violation() {
    use Finding::{Duplicate, DuplicateEffect, StaleEffect};
    let replay = in_turn(&[0, 1, 0, 1, 2]);
    let (found, traces) = judge("", &replay, &[]);
    let first = [(Duplicate, 0), (DuplicateEffect, 0), (StaleEffect, 0)];
    assert_eq!(found, [&first[..], &[(Duplicate, 1), (DuplicateEffect, 1)]].concat());
    assert_eq!(traces, [TraceKind::Duplicate]);
    assert_eq!(judge("sink = 'idempotent'", &replay, &[]).0, [(Duplicate, 0), (Duplicate, 1)]);
}

#[test]
fn a_versioned_sink_refuses_what_comes_late() {
    let (found, _) = judge("sink = 'versioned'", &in_turn(&[1, 0]), &[]);
    assert_eq!(found, [(Finding::Overtaken(10), 0), (Finding::RefusedEffect, 0)]);
}

#[test]
fn two_groups_on_one_sink_repeat_effects() {
    let both = [handled(0, 0, 10), handled(1, 0, 20)];
    assert_eq!(judge("", &both, &[]).0, []);
    assert_eq!(judge("effects = 'ledger'", &both, &[]).0, [(Finding::DuplicateEffect, 0)]);
}

#[test]
fn a_merger_that_times_out_reaches_a_shared_sink_in_time_order() {
    // The first group lets record 1 go at 25 ms, so the second group's record 0 lands on top of it.
    let history = [handled(0, 1, 10 * MS), handled(1, 0, 30 * MS)];
    let (found, _) = judge("effects = 'ledger'\nmerger.timeout = '15ms'", &history, &[]);
    assert_eq!(found, [(Finding::StaleEffect, 0)]);
}

#[test]
fn a_merger_restores_order_until_it_times_out() {
    let swapped = in_turn(&[2, 1, 0]);
    assert_eq!(judge("merger = true", &swapped, &[]).0, []);
    let (found, _) = judge("merger.timeout = '15ms'", &swapped, &[]);
    assert_eq!(found, [(Finding::Overtaken(25), 0), (Finding::StaleEffect, 0)]);
}
