//! The numbering that the whole engine shares: logs, group partitions, streams and tenants.
//!
//! Each partition of a topic has one log, and a group partition for each group that reads it. A
//! stream is one named tenant of one producer, or all its other tenants together. With a trace,
//! each of those has a stream for each class of size.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;

use super::chance::{Chance, Weighted};
use super::handling::Handling;
use super::produce::OrderIds;
use super::store::{Counts, Cursor, Entry, Log, Place, Record};
use crate::kafka::java_map_hash;
use crate::model::{GroupId, OrderedBy, Producer, Rest, Scenario, TopicId, TopicPartition};
use crate::trace::{Cells, Recording};

pub type TenantId = u32;

pub struct Catalog {
    /// The partition of each log.
    pub topic_partitions: Vec<TopicPartition>,
    /// The hash that orders each log's records within a Java poll.
    pub map_hashes: Vec<u32>,
    logs_of_topic: Vec<Range<usize>>,
    pub group_partitions: Vec<Reader>,
    pub partitions_of_group: Vec<Range<usize>>,
    pub readers_of_log: Vec<Vec<usize>>,
    pub streams: Vec<Stream>,
    pub streams_of_producer: Vec<Range<usize>>,
    /// For each topic, the stream of its starting backlog.
    pub backlog_streams: Vec<usize>,
    /// For each emit with a record size: the first of its streams, which repeat the usual ones.
    pub emitted_streams: Vec<Option<usize>>,
    /// The number of streams before those.
    usual_streams: usize,
    /// The size of every record, if they all have the same.
    pub record_bytes: Option<u64>,
    pub largest_record: u64,
    /// Decides which records are poison.
    pub poison: Chance,
    /// `tenant-1` to `tenant-{numbered}` have the first ids, and `names` those that follow.
    numbered: u32,
    names: IndexSet<String>,
    /// The tenants of each trace have the ids after those, from the one given here.
    traces: Vec<(TenantId, Arc<Recording>)>,
}

/// The group that reads, and the log that it reads.
#[derive(Clone, Copy)]
pub struct Reader {
    pub group: GroupId,
    pub log: usize,
}

pub struct Stream {
    pub tenants: StreamTenants,
    pub bytes: u64,
}

#[derive(Clone)]
pub enum StreamTenants {
    /// A named tenant is a range of one, which spares telling the two apart.
    Even {
        first: TenantId,
        count: u32,
        chance: Chance,
    },
    /// `ids` is empty for numbered tenants.
    Weighted {
        table: Weighted,
        ids: Vec<TenantId>,
        chance: Chance,
    },
    Traced(Arc<TracedOrders>),
    /// A starting backlog.
    Unknown,
}

/// Leads from the ids of a producer's orders back to its trace.
pub struct TracedOrders {
    recording: Arc<Recording>,
    ids: OrderIds,
    /// The id of each of the recording's tenants.
    tenants: Vec<TenantId>,
}

impl TracedOrders {
    #[inline]
    fn order_of(&self, record: Record) -> u32 {
        (self.ids.index_of(record.order()) % u64::from(self.recording.order_count())) as u32
    }

    #[inline(never)]
    fn tenant_of(&self, record: Record) -> TenantId {
        self.tenants[self.recording.tenant_of(self.order_of(record)) as usize]
    }
}

impl StreamTenants {
    pub fn may_include(&self, tenant: TenantId) -> bool {
        match self {
            Self::Even { first, count, .. } => (*first..first + count).contains(&tenant),
            Self::Weighted { table, ids, .. } if ids.is_empty() => tenant < table.choices(),
            Self::Weighted { ids, .. } => ids.contains(&tenant),
            Self::Traced(_) => true,
            Self::Unknown => false,
        }
    }
}

impl Catalog {
    pub fn new(scenario: &Scenario, chance: Chance) -> Self {
        let setup = &scenario.setup;
        let counts = setup.producers.iter().map(|producer| match producer.tenants.rest {
            Rest::Numbered { count, .. } => count,
            Rest::Listed(_) | Rest::Traced(_) => 0,
        });
        let mut catalog = Self {
            topic_partitions: Vec::new(),
            map_hashes: Vec::new(),
            logs_of_topic: Vec::new(),
            group_partitions: Vec::new(),
            partitions_of_group: Vec::new(),
            readers_of_log: Vec::new(),
            streams: Vec::new(),
            streams_of_producer: Vec::new(),
            backlog_streams: Vec::new(),
            emitted_streams: Vec::new(),
            usual_streams: 0,
            record_bytes: None,
            largest_record: 0,
            poison: chance.named("poison"),
            numbered: counts.max().unwrap_or(0),
            names: IndexSet::new(),
            traces: Vec::new(),
        };
        catalog.add_partitions(scenario);
        catalog.add_streams(scenario, chance);
        catalog
    }

    fn add_partitions(&mut self, scenario: &Scenario) {
        for topic in 0..scenario.setup.topics.len() {
            let first = self.topic_partitions.len();
            let numbers = 0..scenario.final_partitions(topic);
            let name = &scenario.setup.topics[topic].name;
            self.map_hashes.extend(numbers.clone().map(|number| java_map_hash(name, number)));
            self.topic_partitions
                .extend(numbers.map(|partition| TopicPartition { topic, partition }));
            self.logs_of_topic.push(first..self.topic_partitions.len());
        }
        self.readers_of_log.resize(self.topic_partitions.len(), Vec::new());
        for (id, group) in scenario.setup.groups.iter().enumerate() {
            let first = self.group_partitions.len();
            let read = (0..self.logs_of_topic.len()).filter(|topic| group.topics.contains(topic));
            for log in read.flat_map(|topic| self.logs_of_topic[topic].clone()) {
                self.readers_of_log[log].push(self.group_partitions.len());
                self.group_partitions.push(Reader { group: id, log });
            }
            self.partitions_of_group.push(first..self.group_partitions.len());
        }
    }

    fn add_streams(&mut self, scenario: &Scenario, chance: Chance) {
        let producers = &scenario.setup.producers;
        // The tenants of traces come after all others.
        for producer in producers.iter().filter(|it| scenario.has_trace() && it.trace().is_none()) {
            producer.tenants.named.iter().for_each(|tenant| _ = self.register(&tenant.name));
            if let Rest::Listed(keys) = &producer.tenants.rest {
                keys.iter().for_each(|(name, _)| _ = self.register(name));
            }
        }
        for (id, producer) in producers.iter().enumerate() {
            let first = self.streams.len();
            if let Some(trace) = producer.trace() {
                self.add_trace(producer, &trace.recording, OrderIds::of(&scenario.setup, id));
                self.streams_of_producer.push(first..self.streams.len());
                continue;
            }
            for tenant in &producer.tenants.named {
                let tenants =
                    StreamTenants::Even { first: self.register(&tenant.name), count: 1, chance };
                self.streams.push(Stream { tenants, bytes: tenant.record_bytes.into() });
            }
            // An order has one tenant, whichever producer writes to it.
            let owner = producer.orders.fixed.map_or(producer, |it| &producers[it.owner]);
            let chance = chance.named("tenants").named(&owner.name);
            let tenants = match &producer.tenants.rest {
                &Rest::Numbered { count, zipf: 0.0 } => {
                    StreamTenants::Even { first: 0, count, chance }
                }
                &Rest::Numbered { count, zipf } => {
                    let weights = (1..=count).map(|rank| libm::pow(rank.into(), -zipf));
                    StreamTenants::Weighted {
                        table: Weighted::new(weights),
                        ids: Vec::new(),
                        chance,
                    }
                }
                Rest::Listed(keys) => StreamTenants::Weighted {
                    table: Weighted::new(keys.iter().map(|&(_, weight)| weight)),
                    ids: keys.iter().map(|(name, _)| self.register(name)).collect(),
                    chance,
                },
                Rest::Traced(_) => unreachable!("a trace has streams of its own"),
            };
            self.streams.push(Stream { tenants, bytes: producer.record_bytes.into() });
            self.streams_of_producer.push(first..self.streams.len());
        }
        for (id, topic) in scenario.setup.topics.iter().enumerate() {
            self.backlog_streams.push(self.streams.len());
            if !topic.backlog.is_empty() {
                let writer = producers.iter().find(|producer| producer.route.topic == id);
                let bytes = writer.or(producers.first()).map_or(200, |it| it.record_bytes);
                self.streams.push(Stream { tenants: StreamTenants::Unknown, bytes: bytes.into() });
            }
        }
        self.usual_streams = self.streams.len();
        for (_, emit) in scenario.setup.emits() {
            self.emitted_streams.push(emit.record_bytes.map(|_| self.streams.len()));
            let Some(bytes) = emit.record_bytes else { continue };
            for usual in 0..self.usual_streams {
                let tenants = self.streams[usual].tenants.clone();
                self.streams.push(Stream { tenants, bytes: bytes.into() });
            }
        }
        assert!(self.streams.len() <= Record::MAX_STREAMS, "the reader limits named tenants");
        let largest = self.streams.iter().map(|stream| stream.bytes).max().unwrap_or(1);
        self.largest_record = largest;
        self.record_bytes = self.streams.iter().all(|it| it.bytes == largest).then_some(largest);
    }

    /// A tenant that another producer has too keeps its id.
    fn add_trace(&mut self, producer: &Producer, recording: &Arc<Recording>, ids: OrderIds) {
        let first = self.tenant_count() as TenantId;
        let known = |name| (first > 0).then(|| self.tenant_id(name)).flatten();
        let tenants = recording.tenant_names().zip(first..).map(|(it, id)| known(it).unwrap_or(id));
        let orders = TracedOrders { tenants: tenants.collect(), recording: recording.clone(), ids };
        let (orders, classes) = (Arc::new(orders), producer.size_classes());
        self.traces.push((first, recording.clone()));
        for stream in 0..(producer.tenants.named.len() + 1) * classes {
            let bytes = *recording.sizes.get(stream % classes).unwrap_or(&producer.record_bytes);
            let tenants = StreamTenants::Traced(orders.clone());
            self.streams.push(Stream { tenants, bytes: bytes.into() });
        }
    }

    fn register(&mut self, name: &str) -> TenantId {
        self.tenant_id(name)
            .unwrap_or_else(|| self.numbered + self.names.insert_full(name.to_owned()).0 as u32)
    }

    pub fn tenant_id(&self, name: &str) -> Option<TenantId> {
        let digits = name.strip_prefix("tenant-").filter(|it| !it.starts_with(['0', '+']));
        match digits.and_then(|digits| digits.parse::<u32>().ok()) {
            Some(number) if number <= self.numbered => Some(number - 1),
            _ => self.names.get_index_of(name).map(|index| self.numbered + index as u32).or_else(
                || self.traces.iter().find_map(|(first, it)| Some(first + it.find_tenant(name)?)),
            ),
        }
    }

    pub fn tenant_count(&self) -> usize {
        let traced = self.traces.iter().map(|(_, recording)| recording.tenant_rows.len());
        self.numbered as usize + self.names.len() + traced.sum::<usize>()
    }

    /// Whether tables by tenant stay in a core's own cache.
    pub fn has_few_tenants(&self) -> bool {
        self.tenant_count() as u64 <= Counts::FEW_KEYS
    }

    /// `buffer` holds a numbered tenant's name.
    pub fn tenant_name<'a>(&'a self, tenant: TenantId, buffer: &'a mut String) -> &'a str {
        if let Some((first, recording)) = self.traces.iter().rfind(|it| it.0 <= tenant) {
            return recording.tenant_name(tenant - first);
        }
        match tenant.checked_sub(self.numbered) {
            Some(index) => &self.names[index as usize],
            None => {
                buffer.clear();
                buffer.push_str("tenant-");
                buffer.push_str(itoa::Buffer::new().format(tenant + 1));
                buffer
            }
        }
    }

    /// `None` for a starting backlog.
    #[inline(always)]
    pub fn tenant_of(&self, record: Record) -> Option<TenantId> {
        match &self.streams[record.stream()].tenants {
            StreamTenants::Even { first, count, chance } => {
                Some(first + chance.below(record.order(), (*count).into()) as u32)
            }
            StreamTenants::Weighted { table, ids, chance } => {
                let pick = table.pick(chance.bits(record.order()));
                Some(ids.get(pick as usize).copied().unwrap_or(pick))
            }
            StreamTenants::Traced(orders) => Some(orders.tenant_of(record)),
            StreamTenants::Unknown => None,
        }
    }

    /// Lists the tenants of new records.
    pub fn find_tenants(&self, records: &[Record], tenants: &mut Vec<TenantId>) {
        tenants.clear();
        let Some(first) = records.first() else { return };
        let tenant_of = |&record: &Record| self.tenant_of(record).expect("a producer has made it");
        if self.has_few_tenants() {
            return tenants.extend(records.iter().map(tenant_of));
        }
        // Named tenants come first, so the last stream is the one that may have a large table.
        let last = records.iter().fold(first.stream(), |last, it| last.max(it.stream()));
        if let StreamTenants::Weighted { table, chance, .. } = &self.streams[last].tenants {
            for records in records.chunks(128) {
                let mut draws = [0; 128];
                draws
                    .iter_mut()
                    .zip(records)
                    .for_each(|(draw, it)| *draw = chance.bits(it.order()));
                table.warm_up(&draws[..records.len()]);
            }
        }
        tenants.extend(records.iter().map(tenant_of));
    }

    #[inline]
    pub fn is_starting_backlog(&self, record: Record) -> bool {
        matches!(self.streams[record.stream()].tenants, StreamTenants::Unknown)
    }

    /// Whether it comes from neither a trace nor a starting backlog.
    #[inline]
    pub fn is_generated(&self, record: Record) -> bool {
        let tenants = &self.streams[record.stream()].tenants;
        matches!(tenants, StreamTenants::Even { .. } | StreamTenants::Weighted { .. })
    }

    /// The stream in which a record of this one was created.
    #[inline]
    pub fn first_stream_of(&self, stream: usize) -> usize {
        if stream < self.usual_streams { stream } else { stream % self.usual_streams }
    }

    /// A producer's stream, and those in which groups pass its records on.
    pub fn streams_from(&self, stream: usize) -> impl Iterator<Item = usize> + use<> {
        (stream..self.streams.len()).step_by(self.usual_streams)
    }

    /// The cells of a record that comes from a trace, where its row has this `key`.
    #[inline]
    pub fn cells_of(&self, record: Record, key: u32) -> Option<Cells<'_>> {
        let StreamTenants::Traced(orders) = &self.streams[record.stream()].tenants else {
            return None;
        };
        Some(orders.recording.cells(orders.order_of(record), key))
    }

    pub fn order_name(&self, record: Record) -> String {
        let real = self.cells_of(record, 0).map(Cells::order).filter(|name| !name.is_empty());
        real.map_or_else(|| format!("order-{}", record.order() + 1), str::to_owned)
    }

    /// A record's place in the sequence that it is ordered by, if it has one.
    #[inline(always)]
    pub fn sequence_of(&self, entry: &Entry, by: OrderedBy) -> Option<Place> {
        let (value, seq) = match by {
            OrderedBy::Order => (entry.record.order(), entry.order_seq()),
            OrderedBy::Tenant => (
                entry.tenant().or_else(|| self.tenant_of(entry.record))?.into(),
                entry.tenant_seq(),
            ),
            OrderedBy::None => return None,
        };
        Some(Place { value, seq })
    }

    #[inline]
    pub fn bytes_of(&self, record: Record) -> u64 {
        self.streams[record.stream()].bytes
    }

    #[inline]
    pub fn bytes_in(&self, log: &Log, offsets: Range<u64>, cursor: &mut Cursor) -> u64 {
        if let Some(size) = self.record_bytes {
            return (offsets.end - offsets.start) * size;
        }
        let mut bytes = 0;
        log.each(offsets, cursor, |_, entry| bytes += self.bytes_of(entry.record));
        bytes
    }

    pub fn logs_of(&self, topic: TopicId) -> Range<usize> {
        self.logs_of_topic[topic].clone()
    }

    pub fn log_index(&self, place: TopicPartition) -> usize {
        self.logs_of_topic[place.topic].start + place.partition as usize
    }

    #[inline]
    pub fn group_of(&self, handling: &Handling) -> GroupId {
        self.group_partitions[handling.partition as usize].group
    }

    pub fn topic_partition(&self, partition: usize) -> TopicPartition {
        self.topic_partitions[self.group_partitions[partition].log]
    }

    pub fn group_partition(&self, group: GroupId, place: TopicPartition) -> Option<usize> {
        let partitions = &self.readers_of_log[self.log_index(place)];
        partitions
            .iter()
            .copied()
            .find(|&partition| self.group_partitions[partition].group == group)
    }
}
