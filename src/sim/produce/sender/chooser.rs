//! One route's choice of partition, as one client makes it with one view of the partition count.

use std::hint::black_box;

use super::Outgoing;
use crate::kafka::{Placement, salt_bucket, sticky_hash, write_key, write_row_key};
use crate::model::{Arrivals, Key, KeyPart, ProducerClient, Route, SaltBy, System, TopicId};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::chance::{Chance, Weighted};
use crate::sim::fast_path::FastPath;
use crate::sim::produce::new_records::NewRecords;
use crate::sim::produce::source::Source;
use crate::sim::store::{Entry, Record};

/// Salted keys remembered, beyond which they are hashed afresh.
const MAX_REMEMBERED: usize = 1 << 20;

/// Order numbers that differ only in their last two digits.
const AHEAD: u64 = 100;
const MOST_PAGES: usize = 1 << 11;

pub struct PartitionChooser {
    route: Route,
    first_partition: usize,
    placement: Placement,
    /// The sorted ids of the salted tenants, or `None` if the salt is for all.
    salted: Option<Vec<TenantId>>,
    weights: Weighted,
    arrivals: Arrivals,
    has_order_in_key: bool,
    needs_tenant: bool,
    /// For keys that hold no order: each tenant's partition, or if it is salted the start of its
    /// buckets' partitions in `by_bucket`. All are plus one, and zero until they are known.
    by_tenant: Vec<u32>,
    by_bucket: Vec<u32>,
    /// A ring.
    ahead: Vec<Page>,
    /// On Pulsar, for keys that hold no order: each tenant's sticky hash, or zero until it is known.
    sticky_hashes: Vec<u16>,
    chance: Chance,
    key: Vec<u8>,
    name: String,
    /// The first complaint about a team's own partitioner, which ends the run.
    pub failure: Option<String>,
}

/// Where a hundred orders go.
#[derive(Clone)]
struct Page {
    hundreds: u64,
    partitions: [u32; AHEAD as usize],
    /// These are filled in only on Pulsar.
    sticky_hashes: [u16; AHEAD as usize],
}

const BLANK: Page = Page { hundreds: 0, partitions: [0; _], sticky_hashes: [0; _] };

impl PartitionChooser {
    pub fn new(
        route: &Route,
        client: ProducerClient,
        partitions: u32,
        arrivals: Arrivals,
        catalog: &Catalog,
        chance: Chance,
    ) -> Self {
        let has = |part| matches!(&route.key, Key::Template(parts) if parts.contains(&part));
        let salted = route.salt.as_ref().filter(|salt| !salt.tenants.is_empty()).map(|salt| {
            let mut ids: Vec<_> =
                salt.tenants.iter().flat_map(|it| catalog.tenant_id(it)).collect();
            ids.sort_unstable();
            ids
        });
        let weights = match &route.key {
            Key::Weights(all) => Weighted::new(all.iter().copied().take(partitions as usize)),
            _ => Weighted::default(),
        };
        Self {
            route: route.clone(),
            first_partition: catalog.logs_of(route.topic).start,
            placement: Placement::new(route, client, partitions),
            weights,
            arrivals,
            has_order_in_key: has(KeyPart::Order),
            needs_tenant: has(KeyPart::Tenant) || !route.reserve.is_empty() || salted.is_some(),
            salted,
            by_tenant: vec![0; if has(KeyPart::Order) { 0 } else { catalog.tenant_count() }],
            by_bucket: Vec::new(),
            ahead: vec![BLANK],
            sticky_hashes: Vec::new(),
            chance,
            key: Vec::new(),
            name: String::new(),
            failure: None,
        }
    }

    #[inline(always)]
    pub fn topic(&self) -> TopicId {
        self.route.topic
    }

    /// A random partition for a keyless record.
    pub fn any(&self, chance: Chance, index: u64) -> usize {
        let choices = self.placement.shared();
        self.first_partition + choices[chance.below(index, choices.len() as u64) as usize] as usize
    }

    /// The partition of the keyless record that is dealt at this turn.
    pub fn in_turn(&self, turn: u64) -> usize {
        let choices = self.placement.shared();
        self.first_partition + choices[(turn % choices.len() as u64) as usize] as usize
    }

    /// Places new records with [`PartitionChooser::choose`]. The two commonest keys get loops of
    /// their own.
    pub fn place_all(&mut self, source: &mut Source, new: &mut NewRecords, catalog: &Catalog) {
        let first = self.first_partition;
        let is_plain = matches!(self.route.key, Key::Template(_)) && self.route.salt.is_none();
        match (is_plain, self.has_order_in_key, self.needs_tenant) {
            // Few tenants stay in the cache, and a fixed set asks about each order only once.
            (true, false, true) if catalog.has_few_tenants() || source.has_fixed_orders() => source
                .place(
                    new,
                    #[inline(always)]
                    |record| {
                        let partition = self.recall(catalog.tenant_of(record), None, catalog);
                        Some((first + partition as usize, true))
                    },
                ),
            (true, false, true) => {
                let mut tenants = Vec::new();
                if new.tenants.is_empty() {
                    let unplaced = new.unplaced(new.records(0).map(|it| it.0));
                    catalog.find_tenants(&unplaced, &mut tenants);
                } else {
                    tenants = new.unplaced(new.tenants.iter().copied());
                }
                // A loop this short has many cache misses on their way at once.
                black_box(tenants.iter().fold(0, |all, &it| all ^ self.by_tenant[it as usize]));
                let mut each = tenants.into_iter();
                source.place(
                    new,
                    #[inline(always)]
                    |_| Some((first + self.recall(each.next(), None, catalog) as usize, true)),
                );
            }
            // The orders of a fixed set come in no sequence.
            (true, true, false) if source.has_fixed_orders() => source.place(new, |record| {
                Some((first + self.hash(None, record.order(), None, catalog) as usize, true))
            }),
            (true, true, false) => source.place(
                new,
                #[inline(always)]
                |record| Some((first + self.hash_ahead(record.order(), catalog) as usize, true)),
            ),
            _ => source.place(
                new,
                #[inline(always)]
                |record| self.choose(record, catalog),
            ),
        }
    }

    /// The same for a group's records. Those of a starting backlog have a route of their own.
    pub fn place_emitted(&mut self, records: &mut [Outgoing], catalog: &Catalog) {
        let is_plain = matches!(self.route.key, Key::Template(_)) && self.route.salt.is_none();
        if is_plain && self.has_order_in_key && !self.needs_tenant {
            for Outgoing { entry, log, .. } in records {
                *log = self.first_partition as u32 + self.hash_ahead(entry.record.order(), catalog);
            }
            return;
        }
        for it in records.iter_mut().filter(|it| !catalog.is_starting_backlog(it.entry.record)) {
            it.log = self.choose(it.entry.as_created(), catalog).map_or(it.log, |it| it.0 as u32);
        }
    }

    /// The partition of a record, given with the time of its creation, and whether all its order's
    /// records go there. `None` if it has no key.
    #[inline(always)]
    pub fn choose(&mut self, record: Record, catalog: &Catalog) -> Option<(usize, bool)> {
        let mut lasting = true;
        let order = record.order();
        let tenant = if self.needs_tenant { catalog.tenant_of(record) } else { None };
        let number = if matches!(self.route.key, Key::Template(_)) {
            let bucket;
            (bucket, lasting) = self.bucket(record, tenant);
            match self.has_order_in_key {
                true if !self.needs_tenant && bucket.is_none() => self.hash_ahead(order, catalog),
                true => self.hash(tenant, order, bucket, catalog),
                false => self.recall(tenant, bucket, catalog),
            }
        } else {
            self.without_key(tenant, order, catalog)?
        };
        Some((self.first_partition + number as usize, lasting))
    }

    /// A record's salt if it has one, and whether all its order's records have the same.
    #[inline(always)]
    fn bucket(&self, record: Record, tenant: Option<TenantId>) -> (Option<u32>, bool) {
        let is_salted = |ids: &Vec<_>| tenant.is_some_and(|it| ids.binary_search(&it).is_ok());
        let salt = self.route.salt.as_ref().filter(|_| self.salted.as_ref().is_none_or(is_salted));
        let order = record.order();
        match salt.map(|salt| (salt.by, salt.buckets)) {
            None => (None, true),
            Some((SaltBy::Order, buckets)) => (Some(salt_bucket(order + 1, buckets)), true),
            Some((SaltBy::Random, all)) => {
                (Some(self.chance.numbered(order).below(record.appended, all.into()) as u32), false)
            }
        }
    }

    /// The hash of a record's key under Key_Shared.
    #[inline(always)]
    pub fn sticky_hash(&mut self, entry: &Entry, row_key: u32, catalog: &Catalog) -> u16 {
        let record = entry.record;
        let is_plain = self.route.salt.is_none() && catalog.is_generated(record);
        match (is_plain, self.has_order_in_key, self.needs_tenant) {
            (true, true, false) if let Some((page, place)) = self.page_of(record.order()) => {
                page.sticky_hashes[place]
            }
            (true, false, true) if FastPath::HashAhead.is_on() => {
                self.sticky_hashes.resize(self.by_tenant.len(), 0);
                let tenant = entry.tenant().or_else(|| catalog.tenant_of(record));
                let tenant = tenant.expect("it is generated") as usize;
                if self.sticky_hashes[tenant] == 0 {
                    self.sticky_hashes[tenant] = sticky_hash(self.key_of(entry, row_key, catalog));
                }
                self.sticky_hashes[tenant]
            }
            _ => sticky_hash(self.key_of(entry, row_key, catalog)),
        }
    }

    /// The bytes of a record's key. A starting backlog has no tenants, and goes by its orders.
    fn key_of(&mut self, entry: &Entry, row_key: u32, catalog: &Catalog) -> &[u8] {
        let (record, number) = (entry.as_created(), entry.record.order() + 1);
        if catalog.cells_of(record, 0).is_some() {
            self.choose_for_row(entry, row_key, catalog);
            return &self.key;
        }
        let tenant = if self.needs_tenant { catalog.tenant_of(record) } else { None };
        let (bucket, _) = self.bucket(record, tenant);
        let name = tenant.map_or("", |tenant| catalog.tenant_name(tenant, &mut self.name));
        match &self.route.key {
            Key::Template(parts) if tenant.is_some() || !self.needs_tenant => {
                write_key(&mut self.key, parts, name, number, bucket)
            }
            _ => write_key(&mut self.key, &[KeyPart::Order], "", number, None),
        }
        &self.key
    }

    /// Like [`PartitionChooser::choose`], for a record whose row in a trace has this `key`.
    pub fn choose_for_row(&mut self, entry: &Entry, key: u32, catalog: &Catalog) -> Option<usize> {
        let (record, order) = (entry.as_created(), entry.record.order());
        let Key::Template(parts) = &self.route.key else {
            return self.choose(record, catalog).map(|it| it.0);
        };
        let cells = catalog.cells_of(record, key)?;
        let salt = self.route.salt.as_ref().filter(|salt| salt.applies_to(cells.tenant()));
        let bucket = salt.map(|salt| match salt.by {
            SaltBy::Order => salt_bucket(order + 1, salt.buckets),
            SaltBy::Random => {
                self.chance.numbered(order).below(entry.order_seq(), salt.buckets.into()) as u32
            }
        });
        write_row_key(&mut self.key, parts, cells, bucket).then_some(())?;
        let tenant = if self.route.reserve.is_empty() { "" } else { cells.tenant() };
        let number = self.placement.of_key(tenant, &self.key);
        let number = number.unwrap_or_else(|failure| fail(&mut self.failure, failure));
        Some(self.first_partition + number as usize)
    }

    fn without_key(
        &mut self,
        tenant: Option<TenantId>,
        order: u64,
        catalog: &Catalog,
    ) -> Option<u32> {
        let name = tenant.map(|tenant| catalog.tenant_name(tenant, &mut self.name));
        let bits = || match self.arrivals {
            Arrivals::Poisson => self.chance.bits(order),
            // Multiples of the golden ratio spread most evenly, so each partition gets its share.
            Arrivals::Steady => order.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        };
        let weighted = || (self.route.key != Key::None).then(|| self.weights.pick(bits()));
        name.and_then(|name| self.placement.reserved_for(name)).or_else(weighted)
    }

    /// New orders come in sequence, so keys that hold nothing else are hashed ahead in bulk.
    #[inline(always)]
    fn hash_ahead(&mut self, order: u64, catalog: &Catalog) -> u32 {
        match self.page_of(order) {
            Some((page, place)) => page.partitions[place],
            None => self.hash(None, order, None, catalog),
        }
    }

    /// The order's page and its place there, unless the ring has moved past it.
    #[inline(always)]
    fn page_of(&mut self, order: u64) -> Option<(&Page, usize)> {
        let (page, place) = ((order + 1) / AHEAD, ((order + 1) % AHEAD) as usize);
        let slot = page as usize & (self.ahead.len() - 1);
        if page < self.ahead[slot].hundreds.max(1) || !FastPath::HashAhead.take() {
            // A later stage of a chain comes back to every open order, where a producer needs one page.
            if order >= AHEAD && self.ahead.len() < MOST_PAGES && FastPath::HashAhead.is_on() {
                self.ahead = vec![BLANK; 2 * self.ahead.len()];
            }
            return None;
        }
        if page > self.ahead[slot].hundreds {
            self.look_ahead(page, slot);
        }
        Some((&self.ahead[slot], place))
    }

    fn look_ahead(&mut self, page: u64, slot: usize) {
        let first = page * AHEAD;
        let Key::Template(parts) = &self.route.key else { unreachable!("only keys are hashed") };
        let mut other = Vec::with_capacity(self.key.len());
        write_key(&mut self.key, parts, "", first, None);
        write_key(&mut other, parts, "", first + 1, None);
        let (mut keys, length) = (self.key.repeat(AHEAD as usize), self.key.len());
        for last_digit in (0..length).filter(|&at| self.key[at] != other[at]) {
            for (key, number) in keys.chunks_exact_mut(length).zip(0..) {
                (key[last_digit - 1], key[last_digit]) = (b'0' + number / 10, b'0' + number % 10);
            }
        }
        let Page { hundreds, partitions, sticky_hashes } = &mut self.ahead[slot];
        *hundreds = page;
        if self.route.system == System::Pulsar {
            let each = sticky_hashes.iter_mut().zip(keys.chunks_exact(length));
            each.for_each(|(hash, key)| *hash = sticky_hash(key));
        }
        for (partition, key) in partitions.iter_mut().zip(keys.chunks_exact(length)) {
            let placed = self.placement.of_key("", key);
            *partition = placed.unwrap_or_else(|failure| fail(&mut self.failure, failure));
        }
    }

    /// Hashes a key that holds no order only once.
    #[inline(always)]
    fn recall(&mut self, tenant: Option<TenantId>, bucket: Option<u32>, catalog: &Catalog) -> u32 {
        let mut known = self.by_tenant[tenant.unwrap_or(0) as usize].checked_sub(1);
        if let Some(bucket) = bucket {
            known = known.and_then(|row| self.by_bucket[(row + bucket) as usize].checked_sub(1));
        }
        known.unwrap_or_else(|| self.learn(tenant, bucket, catalog))
    }

    #[cold]
    fn learn(&mut self, tenant: Option<TenantId>, bucket: Option<u32>, catalog: &Catalog) -> u32 {
        let partition = self.hash(tenant, 0, bucket, catalog);
        let known = &mut self.by_tenant[tenant.unwrap_or(0) as usize];
        let Some((bucket, salt)) = bucket.zip(self.route.salt.as_ref()) else {
            *known = partition + 1;
            return partition;
        };
        if *known == 0 && self.by_bucket.len() < MAX_REMEMBERED {
            *known = self.by_bucket.len() as u32 + 1;
            self.by_bucket.resize(self.by_bucket.len() + salt.buckets as usize, 0);
        }
        if let Some(row) = known.checked_sub(1) {
            self.by_bucket[(row + bucket) as usize] = partition + 1;
        }
        partition
    }

    #[inline(always)]
    fn hash(
        &mut self,
        tenant: Option<TenantId>,
        order: u64,
        bucket: Option<u32>,
        catalog: &Catalog,
    ) -> u32 {
        let Key::Template(parts) = &self.route.key else { unreachable!("only keys are hashed") };
        let name = tenant.map_or("", |tenant| catalog.tenant_name(tenant, &mut self.name));
        write_key(&mut self.key, parts, name, order + 1, bucket);
        self.placement
            .of_key(name, &self.key)
            .unwrap_or_else(|failure| fail(&mut self.failure, failure))
    }
}

#[cold]
fn fail(first: &mut Option<String>, failure: String) -> u32 {
    first.get_or_insert(failure);
    0
}
