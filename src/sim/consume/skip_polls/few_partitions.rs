//! One worker that keeps up with a few partitions.
//!
//! A Java poll hands over its records in the order of their partitions in a hash map. That order
//! does not change when the poll ends, so one pass finds the polls and a second shares out their
//! time. librdkafka hands over each fetch in the order in which it asks for the partitions, so here
//! its fetches stand for polls, and each record's time takes in what its own poll costs.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use super::line_up::{LineUp, MOST_PARTITIONS, RANK_BITS, line_up};
use super::polls::{Polls, Taken};
use super::several_brokers::SeveralBrokers;
use super::{Buffers, Skipped, Window};
use crate::kafka::sort_as_java_map;
use crate::sim::consume::fetch::FetchState;
use crate::sim::consume::handler::Handler;
use crate::sim::consume::link::Links;
use crate::sim::consume::{Cluster, GroupPartition, Rules};
use crate::sim::fast_path::FastPath;
use crate::sim::turns::Tournament;
use crate::units::Nanos;

/// With more partitions Java's hash map grows, and its order depends on how many a poll holds.
const MOST_FOR_JAVA: usize = 12;

#[derive(Default)]
pub struct FewPartitions {
    pub line: LineUp,
    answers: Tournament<u64>,
    found: FoundPolls,
}

#[derive(Default)]
struct FoundPolls {
    /// The number of each record's poll, from 1.
    of_record: Vec<u32>,
    /// For each poll: how far it has come, and when its brokers were asked again.
    clocks: Vec<Nanos>,
    asked: Vec<Nanos>,
}

/// How things stand at the end of a poll.
#[derive(Clone, Copy, Default)]
struct Reached {
    last_poll: u32,
    /// The size of the largest poll up to there.
    largest: u32,
    ended: Nanos,
}

/// What limits and slows the polls.
#[derive(Clone, Copy)]
struct Terms {
    room: u32,
    batch_time: Nanos,
    wait_after: Nanos,
}

/// Puts the partitions in the order in which every poll hands them over, if there is such an order.
pub fn rank(partitions: &mut [usize], rules: &Rules, cluster: &Cluster) -> bool {
    if rules.client.queue().is_none() {
        return rank_as_java_map(partitions, cluster).is_some();
    }
    let place = |fetch: &FetchState| (fetch.link, fetch.turn);
    partitions.sort_by_key(|&index| place(&cluster.partitions[index].fetch));
    true
}

/// Handles the records of ranked `partitions` within the window. It puts those that it read first,
/// in the order that their fetches have left them in.
pub fn run(
    partitions: &mut [usize],
    window: &mut Window,
    links: &mut Links,
    handler: &Handler,
    rules: &Rules,
    cluster: &mut Cluster,
) -> Option<Skipped> {
    let (is_java, fetch) = (rules.client.queue().is_none(), rules.fetch());
    let room = Polls::room(rules, cluster.catalog);
    line_up(partitions, (window.until, room), links, handler, rules, cluster)?;
    let Buffers { few, polls: sizes, .. } = &mut *cluster.buffers;
    let terms = Terms { room, batch_time: handler.batch_time, wait_after: rules.wait_after };
    let Reached { last_poll, largest, ended } = few.find_polls(window, terms, rules, sizes)?;
    sizes.truncate(last_poll as usize);

    let (LineUp { parts, times, .. }, FoundPolls { of_record, clocks, asked }) =
        (&mut few.line, &mut few.found);
    let own_wait = if is_java { 0 } else { rules.wait_after };
    let (mut busy, mut records) = (0, 0);
    for (part, &index) in parts.iter_mut().zip(&*partitions) {
        part.end = part.start + of_record[part.clone()].partition_point(|&poll| poll <= last_poll);
        let Some(&last) = of_record[part.clone()].last() else { continue };
        let partition = &mut cluster.partitions[index];
        let each = times[part.clone()].iter().zip(&of_record[part.clone()]);
        partition.finished.times.extend(each.map(|(&time, &poll)| {
            busy += time - own_wait;
            clocks[poll as usize] += time;
            clocks[poll as usize] - own_wait
        }));
        let offsets = partition.fetch.offset..partition.fetch.offset + part.len() as u64;
        (partition.fetch.offset, partition.fetch.position) = (offsets.end, offsets.end);
        partition.note_finished(offsets, clocks[last as usize] - own_wait);
        let link = links.get(partition.fetch.link);
        link.ask(asked[last as usize].max(link.asked_at), rules);
        records += part.len();
    }
    for (part, &index) in parts.iter().zip(&*partitions).filter(|it| !it.0.is_empty()) {
        let commit = &mut cluster.partitions[index].commit;
        commit.poll_ended =
            if is_java { clocks[of_record[part.end - 1] as usize] } else { commit.last_finish };
    }
    let polls = if is_java { last_poll as usize } else { records };
    Some(Skipped {
        ended: ended - own_wait,
        last_poll: asked[last_poll as usize],
        polls,
        busy: busy + if is_java { handler.batch_time * polls as u64 } else { 0 },
        largest_poll: largest.min(fetch.max_poll_records),
        partitions_read: few.put_read_first(partitions, is_java, cluster.partitions),
    })
}

impl FewPartitions {
    /// Finds the last poll in the window that leaves the worker idle.
    fn find_polls(
        &mut self,
        window: &mut Window,
        terms: Terms,
        rules: &Rules,
        sizes: &mut Vec<u32>,
    ) -> Option<Reached> {
        let Self { line, answers, found } = self;
        let (mut round_trip, has_one_link) = (rules.round_trip, line.by_link.len() == 1);
        if !has_one_link {
            FastPath::SeveralBrokers.note_taken();
        }
        if rules.client.queue().is_some() {
            line.times.iter_mut().for_each(|time| *time += terms.batch_time + terms.wait_after);
            if !has_one_link {
                line.merge_answers(std::mem::take(&mut round_trip));
            }
            found.find::<false>(line, in_order::<false>(line, round_trip), window, terms, sizes)
        } else if has_one_link {
            found.find::<true>(line, in_order::<true>(line, round_trip), window, terms, sizes)
        } else {
            let mut brokers = SeveralBrokers::new(line, answers, round_trip);
            let take = |_, free_at, polls_at| brokers.take(free_at, polls_at);
            found.find::<true>(line, take, window, terms, sizes)
        }
    }

    /// Each of Java's fetches moved its partitions to the back, and kept their order among themselves.
    fn put_read_first(
        &self,
        partitions: &mut [usize],
        is_java: bool,
        all: &[GroupPartition],
    ) -> usize {
        let (parts, polls) = (&self.line.parts, &self.found.of_record);
        let mut read: [usize; MOST_PARTITIONS] = std::array::from_fn(|rank| rank);
        let fetches =
            |rank: usize| polls[parts[rank].clone()].chunk_by(u32::eq).rev().map(|it| it[0]);
        let place = |rank: usize| all[partitions[rank]].fetch.turn;
        read[..partitions.len()].sort_by(|&a, &b| {
            let unread = parts[a].is_empty().cmp(&parts[b].is_empty());
            let fetched = || if is_java { fetches(a).cmp(fetches(b)) } else { Ordering::Equal };
            unread.then_with(fetched).then_with(|| place(a).cmp(&place(b)))
        });
        read[..partitions.len()].iter_mut().for_each(|rank| *rank = partitions[*rank]);
        partitions.copy_from_slice(&read[..partitions.len()]);
        parts.iter().filter(|part| part.end > part.start).count()
    }
}

/// Takes the records in the order of their arrivals.
#[inline(always)]
fn in_order<const JAVA: bool>(
    line: &LineUp,
    round_trip: Nanos,
) -> impl FnMut(usize, Nanos, Nanos) -> Taken {
    let (mut polls, arrivals) = (Polls::new(0, round_trip), &line.arrivals[..]);
    #[inline(always)]
    move |index, free_at, polls_at| {
        let (begins, start) = polls.add::<JAVA>(arrivals[index] >> RANK_BITS, free_at, polls_at);
        let rank = arrivals[index] as usize % MOST_PARTITIONS;
        Taken { rank, begins, start, asked_at: polls.asked_at() }
    }
}

impl FoundPolls {
    /// `take` gives the record at an index, for a worker that is free and can poll at the times that
    /// follow. For Java, each poll's size is left in `sizes`.
    #[inline(never)]
    fn find<const JAVA: bool>(
        &mut self,
        LineUp { parts, times, .. }: &LineUp,
        mut take: impl FnMut(usize, Nanos, Nanos) -> Taken,
        window: &mut Window,
        Terms { room, batch_time, wait_after }: Terms,
        sizes: &mut Vec<u32>,
    ) -> Option<Reached> {
        let (Window { clock, until, ticks }, count) = (window, times.len());
        let mut next = [0; MOST_PARTITIONS];
        next.iter_mut().zip(parts).for_each(|(next, part)| *next = part.start);
        self.of_record.clear();
        self.of_record.resize(count, u32::MAX);
        self.clocks.resize(count + 1, 0);
        self.asked.resize(count + 1, 0);
        sizes.resize(count, 0);
        let (of_record, sizes) = (&mut self.of_record[..count], &mut sizes[..count]);
        let (clocks, asked) = (&mut self.clocks[1..][..count], &mut self.asked[1..][..count]);
        let (mut reached, mut began, mut size) =
            (Reached { ended: *clock, ..Reached::default() }, 0, 0);
        let (mut idle, mut polls_at, until) = (reached, *clock, *until);
        for index in 0..count {
            let Taken { rank, begins, start, asked_at } = take(index, reached.ended, polls_at);
            let works_from = start + select_unpredictable(begins && JAVA, batch_time, 0);
            let (is_idle, at) = (reached.ended < start, next[rank]);
            idle = Reached {
                last_poll: select_unpredictable(is_idle, reached.last_poll, idle.last_poll),
                largest: select_unpredictable(is_idle, reached.largest, idle.largest),
                ended: select_unpredictable(is_idle, reached.ended, idle.ended),
            };
            size = select_unpredictable(begins, 0, size) + 1;
            reached = Reached {
                last_poll: reached.last_poll + u32::from(begins),
                largest: reached.largest.max(size),
                ended: works_from + times[at],
            };
            began = select_unpredictable(begins, works_from, began);
            polls_at = reached.ended + if JAVA { wait_after } else { 0 };
            let poll = reached.last_poll as usize - 1;
            (clocks[poll], asked[poll]) = (began, asked_at);
            if JAVA {
                sizes[poll] = size;
            }
            (of_record[at], next[rank]) = (reached.last_poll, at + 1);
            if size > room || reached.ended >= until || ticks.falls_in(start, reached.ended) {
                return (idle.last_poll > 0).then_some(idle);
            }
        }
        (reached.last_poll > 0).then_some(reached)
    }
}

/// Puts the partitions in hash-map order, unless two share a bucket: those keep the order of their
/// fetch, which is left to the poll loop.
fn rank_as_java_map(partitions: &mut [usize], cluster: &Cluster) -> Option<()> {
    let mut reversed = [0; MOST_FOR_JAVA];
    let reversed = reversed.get_mut(..partitions.len())?;
    reversed.copy_from_slice(partitions);
    reversed.reverse();
    for partitions in [&mut *partitions, &mut *reversed] {
        sort_as_java_map(partitions, |&partition| {
            cluster.catalog.map_hashes[cluster.partitions[partition].log]
        });
    }
    (partitions == reversed).then_some(())
}
