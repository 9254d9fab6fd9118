//! One worker that keeps up with one partition.
//!
//! Whole busy periods reduce to `finish = max(answer, previous finish) + handler time`, where the
//! first record of a poll also bears what that costs. Each of librdkafka's polls has one record.

use std::hint::select_unpredictable;

use super::polls::Polls;
use super::{Buffers, Skipped, Window, due_before, may_fill_queue};
use crate::sim::consume::client::Client;
use crate::sim::consume::handler::Handler;
use crate::sim::consume::link::Links;
use crate::sim::consume::{Cluster, Rules};

/// Records are taken this many at a time, so that the sum of their handler times cannot overflow.
const AT_A_TIME: usize = 128;

/// Handles the partition's records within the window.
pub fn run(
    index: usize,
    window: &mut Window,
    links: &mut Links,
    handler: &Handler,
    rules: &Rules,
    cluster: &mut Cluster,
) -> Option<Skipped> {
    let run = match (rules.client, rules.round_trip + handler.poll_cost(rules)) {
        (Client::Java, 0) => run_as::<true, true>,
        (Client::Java, _) => run_as::<true, false>,
        (Client::Librdkafka(_), 0) => run_as::<false, true>,
        (Client::Librdkafka(_), _) => run_as::<false, false>,
    };
    run(index, window, links, handler, rules, cluster)
}

fn run_as<const JAVA: bool, const ON_PAPER: bool>(
    index: usize,
    window: &mut Window,
    links: &mut Links,
    handler: &Handler,
    rules: &Rules,
    cluster: &mut Cluster,
) -> Option<Skipped> {
    let Window { clock, mut until, ref mut ticks } = *window;
    let (partition, fetch) = (&mut cluster.partitions[index], rules.fetch());
    let (first, delay) = (partition.fetch.offset, rules.delay);
    let records = cluster.logs[partition.log].tail_from(first)?.records;
    let due = due_before(until, records, delay);
    if may_fill_queue(due.len() as u64, rules, cluster.catalog) {
        return None;
    }

    let Buffers { sizes, asked, polls: poll_sizes, .. } = &mut *cluster.buffers;
    sizes.resize(sizes.len().max(due.len()), 0);
    asked.resize(sizes.len(), 0);
    let link = links.get(partition.fetch.link);
    let first_answer = link.not_before.max(partition.fetch.readable_from);
    let mut polls = Polls::new(first_answer, if ON_PAPER { 0 } else { rules.round_trip });
    let finishes = &mut partition.finished.times;
    let earlier = finishes.len();
    let (mut finish, mut busy) = (clock.max(first_answer), 0);
    let (mut polls_at, batch_time, wait_after) = (finish, handler.batch_time, rules.wait_after);
    let notes = sizes.chunks_mut(AT_A_TIME).zip(asked.chunks_mut(AT_A_TIME));
    let parts = due.chunks(AT_A_TIME).zip(notes);
    for ((part, (sizes, asked)), offset) in parts.zip((first..).step_by(AT_A_TIME)) {
        let from = finishes.len();
        finishes.resize(from + part.len(), 0);
        let times = &mut finishes[from..];
        handler.fill(partition.chance, offset, part, cluster.catalog, times);
        for (((time, record), size), asked) in times.iter_mut().zip(part).zip(sizes).zip(asked) {
            let arrival = record.appended + delay;
            if ON_PAPER {
                // With no round trip, no record waits for its fetch. Leaving that wait out lets the
                // processor work out finishes and fetches side by side.
                finish = finish.max(arrival);
                polls.add_polled::<JAVA>(arrival, finish);
            } else {
                let begins;
                let free_at = if JAVA { finish } else { polls_at };
                (begins, finish) = polls.add::<JAVA>(arrival, free_at, polls_at);
                *time += select_unpredictable(begins || !JAVA, batch_time, 0);
            }
            (finish, busy) = (finish + *time, busy + *time);
            polls_at = finish + wait_after;
            (*time, *size, *asked) = (finish, polls.size, polls.asked_at());
        }
        if finish >= until {
            break;
        }
    }

    let times = &finishes[earlier..];
    let wait = if JAVA { 0 } else { wait_after };
    let start_of = |at: usize| times[..at].last().map_or(clock, |&it| it + wait).max(asked[at]);
    if ticks.after(0) < until {
        (0..times.len()).any(|at| ticks.falls_in(start_of(at), times[at]));
        until = until.min(ticks.found_busy.unwrap_or(until));
    }
    // A fetch that does not fit in a poll puts off the next one, which matters if that takes time.
    let room = Polls::room_in_fetch(fetch, cluster.catalog);
    let fits = Polls::room(rules, cluster.catalog);
    let mut largest = largest_of(&sizes[..times.len()]);
    if !ON_PAPER && largest > fits {
        until = sizes.iter().position(|&size| size > fits).map_or(until, |at| until.min(asked[at]));
    }
    let (mut count, mut largest_dropped) = (times.len(), 0);
    while let Some(last) = count.checked_sub(1) {
        let next_start = if count < times.len() { asked[count] } else { until };
        if times[last] < next_start.min(until) {
            break;
        }
        (count, busy) = (last, busy - (times[last] - start_of(last)));
        largest_dropped = largest_dropped.max(sizes[last]);
    }
    if largest_dropped == largest {
        largest = largest_of(&sizes[..count]);
    }
    let last = count.checked_sub(1).map(|last| (start_of(last), times[last]));
    // On paper it changes only the polls, and one of them is as large as any can be, unless that
    // depends on the sizes of its records.
    if largest > room && room < fetch.max_poll_records && cluster.catalog.record_bytes.is_none() {
        finishes.truncate(earlier);
        return None;
    }
    finishes.truncate(earlier + count);
    let ((started, ended), end) = (last?, first + count as u64);
    (partition.fetch.offset, partition.fetch.position, partition.commit.poll_ended) =
        (end, end, ended);
    partition.note_finished(first..end, ended);
    if JAVA && handler.poll_cost(rules) > 0 {
        keep_last_of_each_poll(&sizes[..count], poll_sizes);
    }
    link.ask(asked[count - 1], rules);
    let (last_poll, polls) =
        if JAVA { (link.asked_at, poll_sizes.len()) } else { (started, count) };
    let largest_poll = largest.min(room).min(fetch.max_poll_records);
    Some(Skipped { ended, last_poll, polls, busy, largest_poll, partitions_read: 1 })
}

/// `sizes` count up from 1 within each poll. Where one ends cannot be predicted, so there is no branch.
fn keep_last_of_each_poll(sizes: &[u32], lasts: &mut Vec<u32>) {
    lasts.resize(sizes.len(), 0);
    let mut count = 0;
    for &size in sizes {
        count += usize::from(size == 1);
        lasts[count - 1] = size;
    }
    lasts.truncate(count);
}

vectorised! {
    fn largest_of(sizes: &[u32]) -> u32 {
        sizes.iter().copied().fold(0, u32::max)
    }
}
