//! Records on their way from a broker with a byte limit.
//!
//! A client fetches from each broker separately, so a slow one holds up only its own partitions.
//! Each of them takes turns in the broker's line, and a fetch finds only what has come through.

use super::fetch::Fetcher;
use super::pacer::Line;
use super::{Lane, World};
use crate::model::Fetch;
use crate::sim::store::Cursor;
use crate::units::Nanos;

/// One lane's progress with a limited broker.
pub struct Delivery {
    line: Line,
    step: Step,
    /// The size of the records that are delivered and not yet fetched.
    bytes_ahead: u64,
    /// What is left of its last turn.
    bytes_in_hand: u64,
    cursor: Cursor,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// The log has no further record.
    Idle,
    /// It asks for the next record when it is due.
    Asking,
    /// Its turn in the line ends when it is due.
    InLine,
    /// A whole fetch is waiting for the client.
    Full,
}

impl Fetcher {
    /// When a lane next asks its broker, or is answered.
    #[inline]
    pub fn next_delivery(&self) -> Nanos {
        self.deliveries.first().0
    }

    /// To be called when leaders or their limits may have changed.
    pub fn follow_leaders(&mut self, now: Nanos, config: &Fetch, world: &mut World) {
        let changes = self.lanes.iter().filter_map(|&index| {
            let lane = &world.lanes[index];
            let line = world.pacers.line_of(lane.partition);
            (line != lane.delivery.as_ref().map(|it| it.line)).then_some((index, line))
        });
        let changes: Vec<_> = changes.collect();
        if !changes.is_empty() {
            // What was answered before the change is not held up by it.
            self.catch_up(now, config, world);
        }
        for (index, line) in changes {
            self.start_delivery(index, &mut world.lanes[index], line);
            world.lanes[index].readable_from = now;
            self.reconsider(index, config, world);
        }
    }

    /// To be called when the lane's fetch offset has jumped.
    pub fn restart_delivery(&mut self, index: usize, lane: &mut Lane) {
        let line = lane.delivery.take().map(|it| it.line);
        self.deliveries.retain(|other| other != index);
        self.start_delivery(index, lane, line);
    }

    /// The lane gives up any place in a line, and keeps what an earlier delivery has brought.
    pub fn start_delivery(&mut self, index: usize, lane: &mut Lane, line: Option<Line>) {
        if lane.delivery.is_some() {
            self.deliveries.retain(|other| other != index);
        }
        let earlier = lane.delivery.take().map(|it| (lane.delivered, it.bytes_ahead));
        let (delivered, bytes_ahead) = earlier.unwrap_or((lane.fetched, 0));
        lane.delivered = if line.is_some() { delivered } else { u64::MAX };
        lane.delivery = line.map(|line| {
            let (step, cursor) = (Step::Idle, Cursor::default());
            Box::new(Delivery { line, step, bytes_ahead, bytes_in_hand: 0, cursor })
        });
    }

    /// Has an idle lane ask at `now`, if its log has grown.
    #[inline]
    pub(super) fn wake_delivery(&mut self, index: usize, now: Nanos, world: &mut World) {
        let lane = &mut world.lanes[index];
        if lane.delivered < world.logs[lane.partition].end() {
            self.ask_after(Step::Idle, index, lane, now);
        }
    }

    /// A fetch at `now` has taken `bytes` of the lane, which makes room for more.
    #[inline(always)]
    pub(super) fn note_fetched(&mut self, index: usize, lane: &mut Lane, bytes: u64, now: Nanos) {
        if let Some(delivery) = &mut lane.delivery {
            delivery.bytes_ahead -= bytes;
            self.ask_after(Step::Full, index, lane, now);
        }
    }

    #[inline(never)]
    fn ask_after(&mut self, step: Step, index: usize, lane: &mut Lane, now: Nanos) {
        if let Some(delivery) = lane.delivery.as_mut().filter(|it| it.step == step) {
            delivery.step = Step::Asking;
            self.deliveries.add(now, index);
        }
    }

    /// Does what is due at [`Fetcher::next_delivery`]. Consumers must call it in time order.
    pub fn deliver(&mut self, config: &Fetch, world: &mut World) {
        let now = self.next_delivery();
        while self.next_delivery() == now {
            let index = self.deliveries.first().1;
            match take_turn(index, now, config, world) {
                Some(due) => self.deliveries.put_off_first(due),
                None => self.deliveries.remove_first(),
            }
            self.await_next(index, config, world);
        }
    }
}

/// Delivers what the lane has bytes in hand for, and returns when it is next due.
///
/// Consumers fetch by bytes, so every turn is of one size, that of the largest record.
fn take_turn(index: usize, now: Nanos, config: &Fetch, world: &mut World) -> Option<Nanos> {
    let Lane { partition, delivered, delivery, .. } = &mut world.lanes[index];
    let delivery = delivery.as_mut().expect("only a lane with a delivery is due");
    let (log, turn) = (&world.logs[*partition], world.catalog.largest_record);
    if delivery.step == Step::InLine {
        delivery.bytes_in_hand += turn;
    }
    let due;
    (delivery.step, due) = loop {
        if *delivered == log.end() {
            break (Step::Idle, None);
        }
        let record = log.entry(*delivered, &mut delivery.cursor).record;
        let arrival = record.appended + config.delivery_delay;
        let bytes = world.catalog.bytes_of(record);
        let ahead = delivery.bytes_ahead + bytes;
        if arrival > now {
            break (Step::Asking, Some(arrival));
        } else if ahead > config.partition_bytes.max(bytes) {
            break (Step::Full, None);
        } else if delivery.bytes_in_hand < bytes {
            break (Step::InLine, Some(world.pacers.send(delivery.line, turn, now)));
        }
        (delivery.bytes_in_hand, delivery.bytes_ahead) = (delivery.bytes_in_hand - bytes, ahead);
        *delivered += 1;
    };
    due
}
