//! Every way in which the engine saves work. None of them may change a result.
//!
//! Tests can switch each one off. With all of them off the engine is in its reference mode, which
//! every generated scenario must agree with. In any other build they are always on, at no cost.

macro_rules! fast_paths {
    ($($(#[$about:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum FastPath { $($(#[$about])* $name,)* }

        #[cfg(test)]
        impl FastPath {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

fast_paths! {
    /// An open order remembers its partition, so its key is hashed only once.
    RememberedPartition,
    /// Keys that hold only the order are hashed a hundred at a time.
    HashAhead,
    /// Records that no throttle or barrier can stop go straight to the client.
    DirectSend,
    /// While nothing can go wrong, a producer keeps neither batches nor timers.
    SteadyProducer,
    /// A producer does without timers again once a restart or a full buffer is over.
    SteadyAgain,
    /// Who leads each partition is worked out once between two changes of the brokers.
    KnownLeaders,
    /// Producers that share no counts run through a block one after another.
    ProducersApart,
    /// A record that is ordered by its tenant carries that, so nobody draws it again.
    CarriedTenant,
    /// One worker that keeps up with one partition skips its polls.
    SinglePartition,
    /// One worker that keeps up with a few partitions skips its polls.
    FewPartitions,
    /// One worker skips its polls although its partitions are on several brokers.
    SeveralBrokers,
    /// A pool with room starts each record as it arrives, without lining it up.
    PoolWithRoom,
    /// A pool's timer takes one word, unless it ties with another.
    NarrowTimers,
    /// A poll that takes a whole fetch bypasses the client's buffer.
    UnbufferedPoll,
    /// A poll that takes only some of the buffer's first chunk looks no further.
    PollFirstChunk,
    /// The commit timer skips the ticks at which a consumer is idle.
    IdleCommits,
    /// A consumer that takes turns skips those in which it only finishes a record.
    FewerTurns,
    /// Handler times are drawn dozens at a time.
    DrawAhead,
    /// A queue's consumer works on out of turn, for as long as its broker could not tell.
    WorkAhead,
    /// A member rejoins a classic rebalance without ending the block.
    RejoinWithinBlock,
    /// A regular pause that nobody else can notice does not end the block.
    PauseWithinBlock,
    /// A group whose orders never leave their partition has no work sorted by time.
    NoSorting,
    /// In other groups only each partition is sorted, or only the deliveries of orders that cross.
    PartialSorting,
    /// A record that is next in its order goes straight through a merger.
    MergerBypass,
    /// One worker's consecutive records are entered together.
    EnterRuns,
    /// A pool's first handlings on one partition are entered together.
    EnterPooled,
    /// Records that were entered together are counted together.
    CountInBulk,
    /// Records that wait at the end are counted together, and judged only if any record jumped.
    CloseInBulk,
    /// Consumers pass their buffers on, which keeps those in the cache.
    SharedBuffers,
    /// Logs are packed, and records and orders are freed once nobody needs them.
    Packing,
    /// A group that can never replay needs no record behind its position.
    NoReplay,
    /// Nobody looks for lost records while all that owners count as done is settled.
    NoLoss,
    /// No bytes are added up for a fetch that cannot fill, or that is full already.
    KnownFill,
    /// A sink that can never get a late write keeps no versions.
    NoVersions,
}

impl FastPath {
    #[inline(always)]
    pub fn is_on(self) -> bool {
        #[cfg(test)]
        return super::tests::switches::is_on(self);
        #[cfg(not(test))]
        true
    }

    /// Lets tests know that this path did some work.
    #[inline(always)]
    pub fn note_taken(self) {
        #[cfg(test)]
        super::tests::switches::note_taken(self);
    }

    /// Says whether to take this path, in a place where it is sure to do some work.
    #[inline(always)]
    pub fn take(self) -> bool {
        let is_on = self.is_on();
        if is_on {
            self.note_taken();
        }
        is_on
    }
}
