//! The records of one poll, handled one after another.

use std::collections::VecDeque;

use super::failure::fails;
use super::handler::Handler;
use super::{Rules, Span, World};
use crate::units::Nanos;

#[derive(Default)]
pub struct Batch {
    pub(super) spans: VecDeque<Span>,
    /// When the record under way will be finished.
    pub running: Option<Nanos>,
    /// The same, without any wait for a broker.
    pub busy_until: Nanos,
    /// The cost per batch, while it is still to be paid.
    pub overhead: Nanos,
}

impl Batch {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Whether it has a record that is yet to start.
    #[inline]
    pub fn has_more(&self) -> bool {
        let first = self.spans.front().map_or(0, |span| span.end - span.start);
        self.spans.len() > 1 || first > self.running.is_some().into()
    }

    pub fn records(&self) -> u64 {
        self.spans.iter().map(|span| span.end - span.start).sum()
    }

    /// Starts records before `until` and finishes them up to it, moving `clock` to the last
    /// finish. Returns the handler time of those that it started.
    ///
    /// It stops at a record that fails, which stays under way until [`Batch::take_failed`].
    #[inline]
    pub fn run(
        &mut self,
        clock: &mut Nanos,
        until: Nanos,
        (rules, handler): (&Rules, &Handler),
        world: &mut World,
    ) -> Nanos {
        let mut started = 0;
        while let Some(span) = self.spans.front_mut() {
            let lane = &mut world.lanes[span.lane];
            let (log, first) = (&world.logs[lane.partition], span.start);
            while span.start < span.end {
                let finish = match self.running.take() {
                    Some(finish) => finish,
                    None if *clock < until => {
                        let time = handler.time_on(lane, span.start, log, world.catalog)
                            + std::mem::take(&mut self.overhead);
                        let mut finish = *clock + time;
                        self.busy_until = finish;
                        if rules.coupled {
                            let record = log.entry(span.start, &mut lane.cursor).record;
                            (self.busy_until, finish) = world.pacers.hold_up(
                                *clock..finish,
                                lane,
                                record,
                                rules,
                                world.catalog,
                            );
                        }
                        started += self.busy_until - *clock;
                        finish
                    }
                    None => break,
                };
                let (place, entry) =
                    ((span.lane, span.start), || log.entry(span.start, &mut lane.cursor));
                let failures = rules.config.failures.as_ref();
                if finish > until
                    || failures
                        .is_some_and(|it| fails(it, place, lane.chance, world.catalog, entry))
                {
                    self.running = Some(finish);
                    break;
                }
                *clock = finish;
                lane.finished.times.push(finish);
                span.start += 1;
            }
            if span.start > first {
                lane.note_finished(first..span.start, *clock);
            }
            if span.start < span.end {
                break;
            }
            self.spans.pop_front();
        }
        started
    }

    /// The record at which a run to `until` has stopped short, as a batch of its own.
    #[inline]
    pub fn take_failed(&mut self, until: Nanos) -> Option<Self> {
        let running = Some(self.running.take_if(|finish| *finish <= until)?);
        let rest = self.spans.pop_front().expect("one is under way");
        if rest.start + 1 < rest.end {
            self.spans.push_front(Span { start: rest.start + 1, ..rest });
        }
        let spans = [Span { end: rest.start + 1, ..rest }].into();
        Some(Self { spans, running, busy_until: std::mem::take(&mut self.busy_until), overhead: 0 })
    }

    /// When it will be finished, unless something holds it up.
    pub fn ends_at(&self, clock: Nanos, handler: &Handler, world: &mut World) -> Nanos {
        let mut end = self.running.unwrap_or(clock + self.overhead);
        let records = self.spans.iter().flat_map(|it| (it.start..it.end).map(|at| (it.lane, at)));
        for (lane, offset) in records.skip(self.running.is_some().into()) {
            let lane = &mut world.lanes[lane];
            let record = || world.logs[lane.partition].entry(offset, &mut lane.cursor).record;
            end = end.saturating_add(handler.time(lane.chance, offset, world.catalog, record));
        }
        end
    }
}
