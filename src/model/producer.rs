//! Who sends records, and the rule that places them.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use super::{Nouns, ProducerId, Sending, TopicId, Trace, choices};
use crate::trace::Piece;
use crate::units::Nanos;

/// Producers take their order numbers in turns of this many.
pub const ORDERS_PER_TURN: u64 = 4096;

/// Steps of (from, factor on the rate), the first at time zero; empty for a constant rate.
pub type Profile = Arc<[(Nanos, f64)]>;

/// A `set` may change `rate`, the shares in `tenants`, and `route`.
#[derive(Clone, Debug, PartialEq)]
pub struct Producer {
    pub name: String,
    /// Records a second, before `profile`. May be zero.
    pub rate: f64,
    pub profile: Profile,
    /// What `profile` is made of.
    pub rhythm: Arc<Rhythm>,
    pub arrivals: Arrivals,
    pub record_bytes: u32,
    pub tenants: Tenants,
    pub orders: Orders,
    pub route: Route,
    /// At least one. Each record is sent by one of them, drawn at random.
    pub instances: Vec<Instance>,
}

impl Producer {
    /// With a trace, the rate, its profile, the tenants' shares and the orders only sum it up.
    pub fn trace(&self) -> Option<&Arc<Trace>> {
        if let Rest::Traced(trace) = &self.tenants.rest { Some(trace) } else { None }
    }

    /// The template that reads back as these parts of its key, with a trace's own column names.
    pub fn template(&self, parts: &[KeyPart], nouns: &Nouns) -> String {
        let selection = self.trace().map(|trace| &trace.recording.selection);
        let as_column = |part: &KeyPart| {
            let pieces = match part {
                KeyPart::Tenant => selection.map(|it| &it.tenant[..]),
                KeyPart::Order => selection.map(|it| &it.order[..]),
                KeyPart::Text(_) | KeyPart::Column { .. } => None,
            };
            match pieces {
                Some([Piece::Cell(column)]) => format!("{{{}}}", column.name),
                _ => KeyPart::template(std::slice::from_ref(part), nouns),
            }
        };
        parts.iter().map(as_column).collect()
    }

    /// How many sizes each tenant's records come in.
    pub fn size_classes(&self) -> usize {
        self.trace().map_or(1, |trace| trace.recording.sizes.len().max(1))
    }

    /// Records a second at `time`.
    pub fn rate_at(&self, time: Nanos) -> f64 {
        let extra = |it: &TenantRhythm| {
            self.tenants.named[it.tenant].share * (factor_at(&it.steps, time) - 1.0)
        };
        let extra: f64 = self.rhythm.tenants.iter().map(extra).sum();
        self.shared_rate_at(time) * (1.0 + extra).max(0.0)
    }

    /// The records a second that the tenants' shares are of.
    pub fn shared_rate_at(&self, time: Nanos) -> f64 {
        self.rate * factor_at(&self.profile, time)
    }

    /// The highest factor on `rate`, and at least 1.
    pub fn highest_factor(&self) -> f64 {
        self.profile.iter().map(|step| step.1).fold(1.0, f64::max)
    }
}

/// The factor of the last step that has begun by `time`, or 1 before the first.
pub fn factor_at(steps: &[(Nanos, f64)], time: Nanos) -> f64 {
    let begun = steps.partition_point(|&(from, _)| from <= time);
    begun.checked_sub(1).map_or(1.0, |step| steps[step].1)
}

/// The times at which a factor changes by more than a quarter in one step, and whether it rises.
pub fn jumps(steps: &[(Nanos, f64)]) -> impl Iterator<Item = (Nanos, bool)> {
    steps.array_windows().filter_map(|&[(_, before), (at, after)]| {
        (before.max(after) > 1.25 * before.min(after)).then_some((at, after > before))
    })
}

/// The parts of a varying rate, which tell what will recur and what will pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rhythm {
    /// The steps of the ramp or the curve alone.
    pub trend: Vec<(Nanos, f64)>,
    pub cycles: Vec<Cycle>,
    pub single_bursts: Vec<Range<Nanos>>,
    /// The named tenants that rise and fall on their own. The producer's profile has a step
    /// wherever one of them has, and their cycles and bursts are listed above too.
    pub tenants: Vec<TenantRhythm>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TenantRhythm {
    /// Index into [`Tenants::named`].
    pub tenant: usize,
    /// The factors on its share.
    pub steps: Vec<(Nanos, f64)>,
    pub cycles: Vec<Cycle>,
}

/// A wave, or a series of bursts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cycle {
    pub from: Nanos,
    pub period: Nanos,
    /// The mean of its factor over a period.
    pub mean: f64,
}

impl Rhythm {
    /// The cycles that have begun before `time`.
    pub fn cycles_before(&self, time: Nanos) -> impl Iterator<Item = &Cycle> {
        self.cycles.iter().filter(move |cycle| cycle.from < time)
    }
}

choices! {
    pub enum Arrivals {
        Poisson = "poisson",
        Steady = "steady",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tenants {
    /// The same names in the same order in every setup: one that a `set` brings in has share 0
    /// until then.
    pub named: Vec<NamedTenant>,
    /// Who sends what the named tenants leave over.
    pub rest: Rest,
}

impl Tenants {
    /// The share of the records that the named tenants leave over.
    pub fn rest_share(&self) -> f64 {
        let rest = 1.0 - self.named.iter().map(|tenant| tenant.share).sum::<f64>();
        if rest < 1e-9 { 0.0 } else { rest }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedTenant {
    pub name: String,
    pub share: f64,
    pub record_bytes: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rest {
    /// `tenant-1` to `tenant-{count}`, weighted by rank to the power `-zipf`; 0 is even.
    Numbered { count: u32, zipf: f64 },
    /// Real keys with their relative frequencies.
    Listed(Arc<[(String, f64)]>),
    /// Every record is a row of this trace.
    Traced(Arc<Trace>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Orders {
    /// An order's number of events is drawn evenly from this inclusive range.
    pub min_events: u32,
    pub max_events: u32,
    /// Mean time from an order's first event to its last.
    pub lifetime: Nanos,
    /// With these, the other fields say that no order ever ends.
    pub fixed: Option<FixedOrders>,
}

/// Orders that are always there, such as the rows of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FixedOrders {
    /// Of each named tenant, and of the others together.
    pub count: u32,
    /// The producer whose tenants they belong to, which may be another.
    pub owner: ProducerId,
    pub pick: Pick,
}

impl FixedOrders {
    /// The number of orders over all tenants of the producer that owns the set.
    pub fn total(self, owner: &Producer) -> u64 {
        u64::from(self.count) * (owner.tenants.named.len() as u64 + 1)
    }
}

choices! {
    pub enum Pick {
        Random = "random",
        InTurn = "in_turn",
    }
}

impl Orders {
    pub fn mean_events(&self) -> f64 {
        (f64::from(self.min_events) + f64::from(self.max_events)) / 2.0
    }

    /// How many orders a source of `rate` records a second keeps open.
    pub fn open_at(&self, rate: f64) -> u64 {
        if let Some(fixed) = self.fixed {
            return fixed.count.into();
        }
        if self.max_events == 1 {
            return 1;
        }
        let open = rate * (self.lifetime as f64 / 1e9) / (self.mean_events() - 1.0);
        (open.round() as u64).max(1)
    }
}

/// A topic with the rule that picks a partition of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub topic: TopicId,
    /// That of the topic.
    pub system: super::System,
    pub key: Key,
    pub salt: Option<Salt>,
    /// (tenant, partition): other tenants are hashed over the partitions not listed, in rising order.
    pub reserve: Vec<(String, u32)>,
    /// Takes the place of the client's hash.
    pub partitioner: Option<CustomPartitioner>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    /// The client's sticky or random choice.
    None,
    /// `"order_id"` is one `Order` part, `"tenant_id"` one `Tenant` part.
    Template(Vec<KeyPart>),
    /// The keys are unknown: each order draws its partition by these relative weights.
    Weights(Arc<[f64]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyPart {
    Text(String),
    Tenant,
    Order,
    /// Another column of a trace, with its place among those that keys use.
    Column {
        name: String,
        index: usize,
    },
}

/// Appends `:0`, `:1`, ... to the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Salt {
    pub buckets: u32,
    pub by: SaltBy,
    /// Empty for all tenants.
    pub tenants: Vec<String>,
}

impl Salt {
    pub fn applies_to(&self, tenant: &str) -> bool {
        self.tenants.is_empty() || self.tenants.iter().any(|listed| listed == tenant)
    }
}

choices! {
    pub enum SaltBy {
        Order = "order_id",
        Random = "random",
    }
}

/// A team's own rule for placing keys.
pub trait Partitioner: Debug + Send + Sync {
    /// A partition below `partitions`, always the same for one key, or `None` to leave the key to
    /// the client's hash.
    fn partition(&self, key: &[u8], partitions: u32) -> Option<u32>;
}

/// A shared [`Partitioner`], equal only to its own clones.
#[derive(Clone, Debug)]
pub struct CustomPartitioner(pub Arc<dyn Partitioner>);

impl PartialEq for CustomPartitioner {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One running copy of a producer.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub client: ProducerClient,
    /// How often it looks for new partitions.
    pub metadata_refresh: Nanos,
    pub sticky: Sticky,
    pub sending: Sending,
}

choices! {
    pub enum ProducerClient {
        Java = "java",
        Librdkafka = "librdkafka",
        Sarama = "sarama",
    }
}

/// How long keyless records stay on one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sticky {
    Bytes {
        limit: u64,
        /// Whether it favours the partitions for which the fewest batches wait.
        adapts: bool,
    },
    Time(Nanos),
    Never,
    /// Each record goes to the next partition.
    RoundRobin,
}

impl KeyPart {
    /// The template that reads back as these parts.
    pub fn template(parts: &[Self], nouns: &Nouns) -> String {
        let written = |part: &Self| match part {
            Self::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            Self::Tenant => format!("{{{}}}", nouns.tenant.id()),
            Self::Order => format!("{{{}}}", nouns.order.id()),
            Self::Column { name, .. } => format!("{{{name}}}"),
        };
        parts.iter().map(written).collect()
    }
}
