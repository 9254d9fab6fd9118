//! How a group's records reach its consumers.
//!
//! [`Group`](super::Group) starts, stops, freezes and scales processes, whatever the delivery.
//! Which records a process gets, and when, is decided behind this enum.

use super::coordinator::Coordinator;
use super::queue::Queue;
use super::{Consumers, Context};
use crate::model::TopicPartition;
use crate::observed::{CauseKind, IncidentKind};
use crate::sim::consume::GroupPartition;
use crate::sim::pace::next_tick;
use crate::units::Nanos;

pub enum Delivery {
    /// A coordinator gives each partition to one member, as after `subscribe()`.
    Subscribed(Box<Coordinator>),
    /// Each consumer number has these partitions of its own, as after `assign()`.
    Assigned(Vec<Vec<TopicPartition>>),
    /// The broker hands out single records, and no partition has an owner.
    Queue(Box<Queue>),
}

impl Delivery {
    // ---- The control plane

    /// Sets the group up as it stands at time zero, with so many consumers at work.
    pub fn form(&mut self, count: u32, context: &mut Context) {
        match self {
            Self::Subscribed(coordinator) => coordinator.form(count, context),
            Self::Queue(queue) => queue.form(count, context),
            Self::Assigned(_) => (0..count).for_each(|consumer| self.join(consumer, context)),
        }
    }

    /// Whether a process that asks to join gets a fatal error.
    pub fn refuses(&self, consumer: u32) -> bool {
        match self {
            Self::Subscribed(coordinator) => coordinator.refuses(consumer),
            Self::Assigned(_) | Self::Queue(_) => false,
        }
    }

    /// A process that is new, or was put out, asks to join.
    pub fn join(&mut self, consumer: u32, context: &mut Context) {
        match self {
            Self::Subscribed(coordinator) => coordinator.join(consumer, context),
            Self::Queue(queue) => queue.join(consumer, context),
            Self::Assigned(shares) => {
                let share = shares.get(consumer as usize).map_or(&[][..], Vec::as_slice);
                let partitions = context.consumers.partitions_for(share, context.cluster.catalog);
                context.consumers.give(consumer, &partitions, context.now, context.cluster);
            }
        }
    }

    /// A process crashes or closes. It says goodbye only if `leaves` names a cause.
    pub fn depart(
        &mut self,
        consumer: u32,
        why: CauseKind,
        leaves: Option<IncidentKind>,
        context: &mut Context,
    ) {
        match self {
            Self::Subscribed(coordinator) => coordinator.depart(consumer, why, leaves, context),
            Self::Queue(queue) => queue.depart(consumer, why, context),
            Self::Assigned(_) => {
                context.consumers.take_all(consumer, why, context.now, context.cluster)
            }
        }
    }

    /// A pause or a faster downstream may have moved what members wait for before they join.
    pub fn time_joins_afresh(
        &mut self,
        now: Nanos,
        consumers: &Consumers,
        which: impl Fn(u32) -> bool,
    ) {
        if let Self::Subscribed(coordinator) = self {
            let members = coordinator.members.iter_mut().filter(|member| which(member.consumer));
            members.for_each(|member| member.time_join_afresh(now, consumers));
        }
    }

    /// Whether a pause of this `time` concerns only its consumer, until the next deadline.
    pub fn overlooks_pauses(&self, time: Nanos) -> bool {
        match self {
            Self::Subscribed(coordinator) => coordinator.overlooks_pauses(time),
            Self::Assigned(_) => true,
            Self::Queue(_) => false,
        }
    }

    /// Only a group without members takes a commit from an outsider.
    pub fn takes_outside_commits(&self) -> bool {
        match self {
            Self::Subscribed(coordinator) => coordinator.members.is_empty(),
            Self::Assigned(_) | Self::Queue(_) => true,
        }
    }

    /// Whether nobody keeps the group's offsets from expiring.
    pub fn is_empty(&self, consumers: &Consumers) -> bool {
        match self {
            Self::Subscribed(coordinator) => coordinator.members.is_empty(),
            Self::Assigned(_) | Self::Queue(_) => consumers.running().next().is_none(),
        }
    }

    /// When the group will learn of partitions that are added now.
    pub fn notices_partitions_at(&self, context: &Context) -> Nanos {
        match self {
            Self::Subscribed(coordinator) => coordinator.notices_partitions_at(context),
            Self::Assigned(_) => context.now,
            Self::Queue(_) => next_tick(
                0,
                context.consumers.rules.config.membership.metadata_refresh,
                context.now,
            ),
        }
    }

    /// The group has learnt of new partitions.
    pub fn partitions_added(&mut self, context: &mut Context) {
        match self {
            Self::Subscribed(coordinator) => {
                coordinator.rebalance(IncidentKind::PartitionsAdded, context)
            }
            Self::Queue(queue) => queue.partitions_added(context),
            Self::Assigned(_) => {}
        }
    }

    /// Does what is due, and says whether anything was.
    pub fn control(&mut self, context: &mut Context) -> bool {
        match self {
            Self::Subscribed(coordinator) => coordinator.control(context),
            Self::Queue(queue) => queue.control(context),
            Self::Assigned(_) => false,
        }
    }

    /// The next block must end by this time.
    pub fn next_deadline(&mut self, context: &mut Context) -> Nanos {
        match self {
            Self::Subscribed(coordinator) => coordinator.next_deadline(context),
            Self::Queue(queue) => queue.next_deadline(context),
            Self::Assigned(_) => Nanos::MAX,
        }
    }

    // ---- The data plane

    /// A queue runs its consumers together. In any other group each runs by itself.
    pub fn queue(&self) -> Option<&Queue> {
        match self {
            Self::Subscribed(_) | Self::Assigned(_) => None,
            Self::Queue(queue) => Some(queue),
        }
    }

    /// Ends a block whose work has been entered.
    pub fn end_block(&mut self, consumers: &mut Consumers, partitions: &mut [GroupPartition]) {
        match self {
            Self::Subscribed(coordinator) => coordinator.end_block(consumers, partitions),
            Self::Assigned(_) | Self::Queue(_) => {}
        }
    }
}
