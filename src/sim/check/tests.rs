//! Broken histories, to show that the checker can fail.

use super::*;
use crate::observed::TraceKind;
use crate::sim::tests::fixture::{Fixture, Found, handled, in_turn};
use crate::units::SECOND;

/// The faults found in `history`, and the kinds of trace kept.
fn judge(history: &[Handling], unhandled: &[u8]) -> (Found, Vec<TraceKind>) {
    let Fixture { setup, catalog, risks } = Fixture::new("");
    let (mut checker, mut found) = (Checker::new(&setup, &catalog, &risks), Vec::new());
    history.iter().for_each(|handling| checker.see_attempt(handling, &None, &mut found));
    unhandled.iter().for_each(|&seq| checker.see_unhandled(&handled(0, seq, SECOND), &mut found));
    (found, checker.evidence.traces().iter().map(|trace| trace.kind).collect())
}

#[test]
fn a_sound_history_has_no_faults() {
    assert_eq!(judge(&in_turn(&[0, 1, 2]), &[3]), (vec![], vec![]));
}

#[test]
fn a_swap_is_one_violation_dated_when_it_was_overtaken() {
    let (found, traces) = judge(&in_turn(&[0, 2, 3, 1]), &[]);
    assert_eq!(found, [(Finding::Overtaken(20), 1)]);
    assert_eq!(traces, [TraceKind::OrderViolation]);
}

#[test]
fn an_overtaken_record_counts_although_its_turn_never_comes() {
    assert_eq!(judge(&in_turn(&[1]), &[0, 2]).0, [(Finding::Overtaken(10), 0)]);
}

#[test]
fn a_gap_that_nothing_fills_is_no_violation() {
    assert_eq!(judge(&in_turn(&[0, 2]), &[]).0, []);
}

#[test]
fn a_replay_is_duplicates_and_no_violation() {
    let (found, traces) = judge(&in_turn(&[0, 1, 0, 1, 2]), &[]);
    assert_eq!(found, [(Finding::Duplicate, 0), (Finding::Duplicate, 1)]);
    assert_eq!(traces, [TraceKind::Duplicate]);
}

#[test]
#[should_panic(expected = "a replay passed for new")]
fn it_does_not_take_the_engines_word_for_a_first_handling() {
    let Fixture { setup, catalog, risks } = Fixture::new("");
    let mut checker = Checker::new(&setup, &catalog, &risks);
    checker.see_firsts(0, &in_turn(&[0, 1, 0]), 2);
}
