//! Takes first handlings through their group's merger.

use super::{Checker, Findings, GroupBook};
use crate::model::GroupId;
use crate::sim::consume::Handling;
use crate::units::Nanos;

impl Checker<'_> {
    pub(super) fn merge(
        &mut self,
        group: GroupId,
        handling: &Handling,
        findings: &mut impl Findings,
    ) {
        let book = &mut self.groups[group];
        match self.catalog.sequence_of(&handling.entry, book.sequences.by) {
            Some((value, seq)) if seq > book.sequences.next(value) => {
                book.merger.as_mut().expect("it merges").hold((value, seq), handling);
                self.expire(handling.at, findings);
            }
            place => {
                self.deliver(group, handling, true, findings);
                if let Some(place) = place {
                    self.release(group, place, handling.at, findings);
                }
            }
        }
    }

    /// Lets out of the mergers what can wait no longer at `now`. They may share a sink, so it goes
    /// in time order across them.
    #[inline]
    pub fn expire(&mut self, now: Nanos, findings: &mut impl Findings) {
        loop {
            let overdue =
                |&group: &GroupId| Some((self.groups[group].merger.as_mut()?.overdue(now)?, group));
            let Some(((at, place), group)) = self.limited_mergers.iter().filter_map(overdue).min()
            else {
                return;
            };
            self.release(group, place, at, findings);
        }
    }

    /// Delivers the value's waiting records up to `seq`, and those that follow on without a gap.
    fn release(
        &mut self,
        group: GroupId,
        (value, seq): (u64, u64),
        at: Nanos,
        findings: &mut impl Findings,
    ) {
        while let GroupBook { sequences, merger: Some(merger), .. } = &mut self.groups[group]
            && value < merger.values_end
            && let next = sequences.next(value)
            && let Some((place, handling)) = merger.take(value, next..=seq.max(next))
        {
            merger.gaps += u64::from(place > next);
            self.deliver(group, &Handling { at, ..handling }, true, findings);
        }
    }
}
