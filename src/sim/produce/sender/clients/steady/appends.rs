//! The way of a record from the list into its log.

use std::mem::replace;

use super::{Held, Request, Steady};
use crate::sim::produce::Output;
use crate::sim::produce::sender::clients::Clients;
use crate::units::Nanos;

impl Clients {
    /// Appends the records that arrive before `until`.
    pub fn append_due(&mut self, until: Nanos, out: &mut Output) {
        let steady = &mut self.steady;
        // The room that was left is worked out afresh at the next record.
        steady.most = 0;
        let (mut held, mut kept) = (std::mem::take(&mut steady.held), 0);
        let is_alone = self.instances.len() == 1;
        if !is_alone {
            steady.make_places(&held);
        }
        let (logs, first) = (&mut *out.logs, (steady.forgotten + 1) as u32);
        let Steady { requests, places, sorted, .. } = steady;
        let (records, requests) = (&mut held[..], &mut requests[..]);
        let (places, sorted) = (&mut places[..], &mut sorted[..]);
        for at in 0..records.len() {
            let Held { entry, log, request } = records[at];
            let index = request.wrapping_sub(first) as usize;
            let request = &mut requests[index];
            if request.appended >= until {
                (records[kept], kept) = (records[at], kept + 1);
                continue;
            }
            if request.answered >= until {
                request.records += 1;
                request.bytes += out.catalog.bytes_of(entry.record);
            }
            if is_alone {
                logs[log as usize].push_entry(entry.released_at(request.appended));
            } else {
                sorted[places[index] as usize] = (entry.released_at(request.appended), log);
                places[index] += 1;
            }
        }
        let count = if is_alone { 0 } else { records.len() - kept };
        sorted[..count].iter().for_each(|&(entry, log)| logs[log as usize].push_entry(entry));
        held.truncate(kept);
        let waits =
            requests.iter().filter(|it| it.appended < until).map(|it| it.appended - it.opened);
        self.longest_wait = waits.fold(self.longest_wait, Nanos::max);
        let is_over = |it: &&Request| it.appended.max(it.answered) < until;
        let over = steady.requests.iter().take_while(is_over).count();
        steady.requests.drain(..over);
        (steady.held, steady.forgotten) = (held, steady.forgotten + over as u64);
    }
}

impl Steady {
    /// Gives each request its first place in `sorted`.
    fn make_places(&mut self, held: &[Held]) {
        let mut places = std::mem::take(&mut self.places);
        places.clear();
        places.resize(self.requests.len(), 0);
        held.iter().for_each(|it| places[self.index_of(it)] += 1);
        let times = self.requests.iter().map(|it| it.appended);
        let take_places = |first, index: usize| first + replace(&mut places[index], first);
        if times.clone().is_sorted() {
            (0..self.requests.len()).fold(0, take_places);
        } else {
            let time = |index: usize| self.requests[index].appended;
            self.by_append.sort(times, time);
            self.by_append.indices().iter().map(|&it| it as u32 as usize).fold(0, take_places);
        }
        self.sorted.resize(self.sorted.len().max(held.len()), Default::default());
        self.places = places;
    }
}
