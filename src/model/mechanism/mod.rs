//! The mechanisms that a scenario uses, and what each of them can do to a run.
//!
//! The engine's fast paths, `explain`, the outcome and the memory forecast each rely on something
//! being absent. They all ask here. A new setting does not compile until `find` has looked at it,
//! and a new mechanism does not until it has its row in [`Mechanism::consequences`].

mod find;

use std::ops::BitOr;

/// What a mechanism can do to the order in which records take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reordering {
    Kept,
    /// Records of one order can change places within their partition.
    Swapped,
    /// One tenant's records can be on several partitions, though each order is on one.
    SplitsTenants,
    /// One order's records can be on several partitions.
    SplitsOrders,
    /// A record's effect can wait for an earlier record on any partition.
    Merged,
    /// Effects meet those of other groups.
    SharedEffects,
    /// Any of a partition's records can be with any consumer.
    HandedOut,
}

/// Whether a mechanism can make a group read a record again, as any rebalance can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Once,
    MayReplay,
}

/// How much of the poll loop a mechanism needs, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Polling {
    /// While a consumer keeps up, its finish times follow from its arrivals alone.
    Skippable,
    /// That is so for one worker, but not for a pool.
    NeededByPool,
    Needed,
    /// Consumers compete for something, and so must act in time order.
    InTurns,
}

/// Whether a mechanism can keep workers from working while records wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workers {
    Free,
    /// The workers of a pool can wait for each other.
    MayWait,
    /// Workers wait only where handler times vary.
    WaitIfUneven,
}

/// Whether a backlog can end up smaller than rates, keys and capacities alone would make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relief {
    NoRelief,
    MayRelieve,
}

#[derive(Clone, Copy, Debug)]
pub struct Consequences {
    pub reordering: Reordering,
    pub reading: Reading,
    pub polling: Polling,
    pub workers: Workers,
    pub relief: Relief,
}

macro_rules! mechanisms {
    ($(
        $name:ident $reordering:ident $reading:ident $polling:ident $workers:ident $relief:ident;
    )*) => {
        /// Anything beyond keyed records that go to one steady worker for each consumer.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Mechanism { $($name),* }

        impl Mechanism {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn consequences(self) -> Consequences {
                match self {
                    $(Self::$name => Consequences {
                        reordering: Reordering::$reordering,
                        reading: Reading::$reading,
                        polling: Polling::$polling,
                        workers: Workers::$workers,
                        relief: Relief::$relief,
                    }),*
                }
            }
        }
    };
}

// Whatever makes a record's time unbounded may replay, because a poll can then outlast its limit.
mechanisms! {
    //                 Reordering     Reading    Polling       Workers       Relief
    // Producers and brokers.
    Keyless            SplitsOrders   Once       Skippable     Free          NoRelief;
    RandomSalt         SplitsOrders   Once       Skippable     Free          NoRelief;
    MixedHashes        SplitsOrders   Once       Skippable     Free          NoRelief;
    PlacementByOrder   SplitsTenants  Once       Skippable     Free          NoRelief;
    SeveralProducers   SplitsTenants  Once       Skippable     Free          NoRelief;
    CustomPartitioner  Kept           Once       Skippable     Free          NoRelief;
    Compaction         Kept           Once       Skippable     Free          MayRelieve;
    Trace              Kept           Once       Skippable     Free          MayRelieve;
    ColumnKey          SplitsOrders   Once       Skippable     Free          NoRelief;
    TenantRhythm       Kept           Once       Skippable     Free          MayRelieve;
    FixedOrders        Kept           Once       Skippable     Free          NoRelief;
    SharedOrders       SplitsOrders   Once       Skippable     Free          NoRelief;
    BrokerLimit        Kept           MayReplay  InTurns       Free          NoRelief;

    // Groups.
    RandomCrashes      Kept           MayReplay  Skippable     Free          NoRelief;
    Pauses             Kept           MayReplay  Skippable     Free          NoRelief;
    Failures           Kept           Once       Skippable     Free          NoRelief;
    RetryInPlace       Kept           MayReplay  Skippable     Free          NoRelief;
    RetryTopic         Swapped        Once       Skippable     Free          NoRelief;
    EndlessPoison      Kept           Once       Skippable     Free          NoRelief;
    Autoscaler         Kept           MayReplay  Skippable     Free          NoRelief;
    OffsetExpiry       Kept           MayReplay  Skippable     Free          MayRelieve;
    OrderedDispatch    Kept           Once       Skippable     MayWait       NoRelief;
    LockedDispatch     Swapped        Once       Skippable     MayWait       NoRelief;
    UnorderedWork      Swapped        Once       Skippable     Free          NoRelief;
    UncommittedLimit   Kept           Once       Skippable     MayWait       NoRelief;
    PoolInBatches      Kept           Once       NeededByPool  WaitIfUneven  NoRelief;
    CommitAfterPoll    Kept           Once       NeededByPool  Free          NoRelief;
    CommitBeforeBatch  Kept           Once       Needed        Free          NoRelief;
    CommitWait         Kept           Once       NeededByPool  Free          NoRelief;
    FetchWait          Kept           Once       Needed        Free          NoRelief;
    BatchTime          Kept           Once       NeededByPool  Free          NoRelief;
    LongTail           Kept           MayReplay  Skippable     Free          NoRelief;
    UnevenCosts        Kept           MayReplay  Skippable     Free          NoRelief;
    Stalls             Kept           MayReplay  Skippable     Free          NoRelief;
    Downstream         Kept           Once       InTurns       WaitIfUneven  NoRelief;
    Merger             Merged         Once       Skippable     Free          NoRelief;
    SharedSink         SharedEffects  Once       Skippable     Free          NoRelief;

    // Other ways to deliver.
    ShareGroup         HandedOut      MayReplay  Needed        MayWait       MayRelieve;
    KeyShared          HandedOut      MayReplay  Needed        MayWait       MayRelieve;
    MessageGroups      HandedOut      MayReplay  Needed        MayWait       MayRelieve;
    Redelivery         Swapped        MayReplay  Needed        MayWait       NoRelief;

    // Chains.
    Emit               Kept           Once       Skippable     Free          NoRelief;
    JoinedInputs       SplitsOrders   Once       Skippable     Free          NoRelief;
    Transactions       Kept           Once       Needed        Free          NoRelief;

    // Events.
    PartitionsAdded    SplitsOrders   MayReplay  Skippable     Free          MayRelieve;
    Scaling            Kept           MayReplay  Skippable     Free          NoRelief;
    CrashOrPause       Kept           MayReplay  Skippable     Free          NoRelief;
    RollingRestart     Kept           MayReplay  Skippable     Free          NoRelief;
    NewSettings        Kept           MayReplay  Skippable     Free          MayRelieve;
    Reassignment       Kept           MayReplay  Skippable     Free          MayRelieve;
    BrokerRestart      Swapped        Once       Skippable     Free          MayRelieve;
    Throttle           Swapped        Once       Skippable     Free          MayRelieve;
    Coalescing         Kept           Once       Skippable     Free          MayRelieve;
    RouteChange        SplitsOrders   Once       Skippable     Free          MayRelieve;
    GradualMigration   SplitsOrders   Once       Skippable     Free          MayRelieve;
    Barrier            SplitsOrders   Once       Skippable     Free          MayRelieve;
}

/// A set of mechanisms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mechanisms(u128);

impl Mechanisms {
    pub fn iter(self) -> impl Iterator<Item = Mechanism> {
        Mechanism::ALL.iter().copied().filter(move |&it| self.0 >> it as u32 & 1 == 1)
    }

    pub fn consequences(self) -> impl Iterator<Item = Consequences> {
        self.iter().map(Mechanism::consequences)
    }

    pub fn may_replay(self) -> bool {
        self.consequences().any(|it| it.reading == Reading::MayReplay)
    }

    pub fn polling(self) -> Polling {
        self.consequences().map(|it| it.polling).fold(Polling::Skippable, Polling::max)
    }

    pub fn may_relieve_backlog(self) -> bool {
        self.consequences().any(|it| it.relief == Relief::MayRelieve)
    }
}

impl From<Mechanism> for Mechanisms {
    fn from(mechanism: Mechanism) -> Self {
        Self(1 << mechanism as u32)
    }
}

impl BitOr for Mechanisms {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Mechanisms> for Mechanisms {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::default(), Self::bitor)
    }
}
