//! Questions about a run, and the answers that pass.

use super::{GroupId, TopicId};
use crate::units::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: String,
    pub query: Query,
    pub bounds: Bounds,
}

/// In the metric's [`Unit`], with times in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bounds {
    Range {
        min: Option<f64>,
        max: Option<f64>,
    },
    /// `within` is absolute.
    Near {
        target: f64,
        within: f64,
    },
}

impl Bounds {
    /// The highest value that passes, if there is one.
    pub fn most(self) -> Option<f64> {
        match self {
            Bounds::Range { max, .. } => max,
            Bounds::Near { target, within } => Some(target + within),
        }
    }
}

/// A metric over a scope and a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub metric: Metric,
    pub scope: Scope,
    pub from: Option<Nanos>,
    /// Both `at` and `to`: levels are read then, and counts run up to then.
    pub to: Option<Nanos>,
}

/// Over everything and the whole run.
impl From<Metric> for Query {
    fn from(metric: Metric) -> Self {
        Self { metric, scope: Scope::default(), from: None, to: None }
    }
}

/// What is left open means everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub group: Option<GroupId>,
    pub topic: Option<TopicId>,
    pub tenant: Option<String>,
    pub consumer: Option<u32>,
    pub partition: Option<Which>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Number(u32),
    Hottest,
    MostLagged,
    Each,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    PerSecond,
    BytesPerSecond,
    Seconds,
    /// From 0 to 1, shown as a percentage.
    Share,
    Ratio,
}

/// The scope keys that a metric takes, as bits.
pub mod scopes {
    pub const GROUP: u8 = 1;
    /// `topic` and `partition`.
    pub const PARTITION: u8 = 2;
    pub const TENANT: u8 = 4;
    pub const CONSUMER: u8 = 8;
    pub const ALL: u8 = GROUP | PARTITION | TENANT | CONSUMER;

    /// The keys of a check that narrow its scope.
    pub const KEYS: [(&str, u8); 5] = [
        ("group", GROUP),
        ("topic", PARTITION),
        ("partition", PARTITION),
        ("tenant", TENANT),
        ("consumer", CONSUMER),
    ];
}

macro_rules! metrics {
    ($($variant:ident $name:literal $unit:ident $scopes:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Metric { $($variant),* }

        impl Metric {
            pub const ALL: &[Metric] = &[$(Metric::$variant),*];
            pub const NAMES: &[&str] = &[$($name),*];

            pub fn name(self) -> &'static str {
                match self { $(Metric::$variant => $name),* }
            }

            pub fn unit(self) -> Unit {
                match self { $(Metric::$variant => Unit::$unit),* }
            }

            /// Bits of [`scopes`].
            pub fn scopes(self) -> u8 {
                use scopes::*;
                match self { $(Metric::$variant => $scopes),* }
            }
        }
    };
}

metrics! {
    Produced "produced" Count GROUP | PARTITION | TENANT;
    Processed "processed" Count ALL;
    Lag "lag" Count ALL;
    PeakLag "peak_lag" Count GROUP | PARTITION | TENANT;
    CommittedLag "committed_lag" Count GROUP | PARTITION | CONSUMER;
    LagSlope "lag_slope" PerSecond ALL;
    LagAge "lag_age" Seconds ALL;
    PeakLagAge "peak_lag_age" Seconds GROUP | PARTITION | TENANT;
    DrainTime "drain_time" Seconds GROUP | PARTITION | TENANT;
    InputRate "input_rate" PerSecond GROUP | PARTITION | TENANT;
    InputBytes "input_bytes" BytesPerSecond GROUP | PARTITION;
    OutputRate "output_rate" PerSecond ALL;
    Skew "skew" Ratio GROUP | PARTITION | TENANT;
    Utilisation "utilisation" Share GROUP | PARTITION | CONSUMER;
    Load "load" Share GROUP | PARTITION | CONSUMER;
    Consumers "consumers" Count GROUP;
    IdleConsumers "idle_consumers" Count GROUP;
    InFlight "in_flight" Count GROUP | CONSUMER;
    PeakInFlight "peak_in_flight" Count GROUP | CONSUMER;
    InFlightAge "in_flight_age" Seconds GROUP | CONSUMER;
    LatencyMean "latency_mean" Seconds ALL;
    LatencyP50 "latency_p50" Seconds ALL;
    LatencyP95 "latency_p95" Seconds ALL;
    LatencyP99 "latency_p99" Seconds ALL;
    LatencyMax "latency_max" Seconds ALL;
    OrderViolations "order_violations" Count GROUP | PARTITION | TENANT;
    Duplicates "duplicates" Count ALL;
    DuplicateEffects "duplicate_effects" Count GROUP | PARTITION | TENANT;
    StaleEffects "stale_effects" Count GROUP | PARTITION | TENANT;
    RefusedEffects "refused_effects" Count GROUP | PARTITION | TENANT;
    Lost "lost" Count GROUP | PARTITION | TENANT;
    Expired "expired" Count GROUP | PARTITION | TENANT;
    Skipped "skipped" Count GROUP | PARTITION | TENANT;
    Retries "retries" Count GROUP | PARTITION | TENANT;
    DeadLetters "dead_letters" Count GROUP | PARTITION | TENANT;
    Dropped "dropped" Count TENANT;
    Deferred "deferred" Count TENANT;
    Coalesced "coalesced" Count TENANT;
    Diverted "diverted" Count TENANT;
    Rebalances "rebalances" Count GROUP;
    StallTime "stall_time" Seconds GROUP | PARTITION;
    SplitOrders "split_orders" Count 0;
    RetireTime "retire_time" Seconds 0;
    MergeBuffer "merge_buffer" Count GROUP;
    PeakMergeBuffer "peak_merge_buffer" Count GROUP;
    MergeGaps "merge_gaps" Count GROUP;
}

impl Metric {
    /// The metric of this name in scenario files.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|metric| metric.name() == name)
    }

    /// Whether it is read at one moment, and not over a window.
    pub fn is_level(self) -> bool {
        use Metric::*;
        matches!(self, Lag | CommittedLag | LagAge | Deferred | MergeBuffer)
            || matches!(self, Consumers | IdleConsumers | InFlight | InFlightAge)
    }

    pub fn is_latency(self) -> bool {
        use Metric::*;
        matches!(self, LatencyMean | LatencyP50 | LatencyP95 | LatencyP99 | LatencyMax)
    }
}
