//! What a delivery does to its sequence and its sink: overtakings, and repeated or stale effects.

use super::gaps::Overtaking;
use super::{Checker, Finding, Findings, GroupBook};
use crate::model::{GroupId, Sink};
use crate::sim::consume::{Handling, Outcome};

impl Checker<'_> {
    /// Finds whether a record that will not be handled in this run was overtaken meanwhile.
    #[inline]
    pub fn judge_unhandled(&mut self, record: &Handling, findings: &mut impl Findings) {
        let sequences = &mut self.groups[self.catalog.lanes[record.lane as usize].0].sequences;
        if let Some((value, seq)) = self.catalog.sequence_of(&record.entry, sequences.by)
            && seq < sequences.next(value)
        {
            let overtaking = sequences.overtaking(value, seq, findings.sample_at(record.at));
            self.overtaken(record, false, overtaking, findings);
        }
    }

    #[inline(always)]
    fn overtaken(
        &mut self,
        late: &Handling,
        handled: bool,
        how: Overtaking,
        findings: &mut impl Findings,
    ) {
        findings.note(Finding::Overtaken(how.sample), late);
        if let Some(by) = how.by {
            self.evidence.violation(late, handled, &by, self.catalog);
        }
    }

    #[inline(always)]
    pub(super) fn deliver(
        &mut self,
        group: GroupId,
        handling: &Handling,
        first: bool,
        findings: &mut impl Findings,
    ) {
        let sequences = &mut self.groups[group].sequences;
        let place = self.catalog.sequence_of(&handling.entry, sequences.by);
        let place = place.map(|(value, seq)| (value, seq, sequences.advance(value, seq)));
        self.take_effect(group, handling, place, first, findings);
    }

    /// `place` is the record's value, its place in that sequence, and the place that was next.
    #[inline(always)]
    pub(super) fn take_effect(
        &mut self,
        group: GroupId,
        handling: &Handling,
        place: Option<(u64, u64, u64)>,
        first: bool,
        findings: &mut impl Findings,
    ) {
        let GroupBook { ref mut sequences, sink, shared_sink, .. } = self.groups[group];
        let mut behind = false;
        if let Some((value, seq, next)) = place {
            behind = seq + 1 < next;
            if first && seq > next {
                let wanted = self.evidence.could_be_first_violation(handling.at);
                let by = wanted.then(|| Box::new(*handling));
                let sample = findings.sample_at(handling.at);
                sequences.open_gap(value, next..seq, handling.at, Overtaking { sample, by });
            } else if first && behind {
                let overtaking = sequences.overtaking(value, seq, findings.sample_at(handling.at));
                self.overtaken(handling, true, overtaking, findings);
            }
        }
        if first && handling.outcome != Outcome::Counted {
            findings.note(Finding::Delivered, handling);
        } else if !first && sink == Sink::Transactional {
            return;
        }

        let mut repeated = !first;
        if let Some(shared) = shared_sink.map(|index| &mut self.shared_sinks[index]) {
            let partition = self.catalog.lanes[handling.lane as usize].1;
            repeated = !shared.applied.entry(partition).or_default().insert(handling.offset);
            behind =
                place.is_some_and(|(value, seq, _)| seq + 1 < shared.sequences.advance(value, seq));
        }
        let applies_repeats = matches!(sink, Sink::Plain | Sink::Transactional);
        if repeated && applies_repeats {
            findings.note(Finding::DuplicateEffect, handling);
        }
        if behind && (applies_repeats || !repeated) {
            let refused = sink == Sink::Versioned;
            findings.note(
                if refused { Finding::RefusedEffect } else { Finding::StaleEffect },
                handling,
            );
        }
    }
}
