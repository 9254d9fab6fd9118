//! One route's choice of partition, as one client makes it with one view of the partition count.

use rustc_hash::FxHashMap;

use crate::kafka::{Placement, salt_bucket, write_key};
use crate::model::{Key, KeyPart, ProducerClient, Route, SaltBy};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::chance::{Chance, Weighted};
use crate::sim::store::Entry;

/// Salted keys remembered, beyond which they are hashed afresh.
const MAX_REMEMBERED: usize = 1 << 20;

pub enum Choice {
    /// Every record of the order goes there.
    ForOrder(u32),
    ForRecord(u32),
    /// There is no key: the instance picks among [`Placer::shared`].
    Keyless,
}

pub struct Placer {
    route: Route,
    placement: Placement,
    /// Sorted. `None` if the salt is for all tenants.
    salted: Option<Vec<TenantId>>,
    weights: Weighted,
    has_order_in_key: bool,
    needs_tenant: bool,
    /// Partition plus one, for keys that hold no order.
    by_tenant: Vec<u32>,
    by_tenant_and_bucket: FxHashMap<(TenantId, u32), u32>,
    chance: Chance,
    key: Vec<u8>,
    name: String,
}

impl Placer {
    pub fn new(
        route: &Route,
        client: ProducerClient,
        partitions: u32,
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
            placement: Placement::new(route, client, partitions),
            weights,
            has_order_in_key: has(KeyPart::Order),
            needs_tenant: has(KeyPart::Tenant) || !route.reserve.is_empty() || salted.is_some(),
            salted,
            by_tenant: vec![0; if has(KeyPart::Order) { 0 } else { catalog.tenant_count() }],
            by_tenant_and_bucket: FxHashMap::default(),
            chance,
            key: Vec::new(),
            name: String::new(),
        }
    }

    pub fn shared(&self) -> &[u32] {
        self.placement.shared()
    }

    /// Fails if a team's own partitioner does.
    #[inline]
    pub fn choose(&mut self, entry: &Entry, catalog: &Catalog) -> Result<Choice, String> {
        let order = entry.record.order();
        let tenant = if self.needs_tenant { catalog.tenant_of(entry.record) } else { None };
        if !matches!(self.route.key, Key::Template(_)) {
            let name = tenant.map(|tenant| catalog.tenant_name(tenant, &mut self.name));
            return Ok(
                match (name.and_then(|it| self.placement.reserved_for(it)), &self.route.key) {
                    (Some(reserved), _) => Choice::ForOrder(reserved),
                    (None, Key::None) => Choice::Keyless,
                    (None, _) => Choice::ForOrder(self.weights.pick(self.chance.bits(order))),
                },
            );
        }
        let is_salted = |ids: &Vec<_>| tenant.is_some_and(|it| ids.binary_search(&it).is_ok());
        let salt = self.route.salt.as_ref().filter(|_| self.salted.as_ref().is_none_or(is_salted));
        Ok(match salt.map(|salt| (salt.by, salt.buckets)) {
            None => Choice::ForOrder(self.partition_of(tenant, order, None, catalog)?),
            Some((SaltBy::Order, buckets)) => {
                let bucket = salt_bucket(order + 1, buckets);
                Choice::ForOrder(self.partition_of(tenant, order, Some(bucket), catalog)?)
            }
            Some((SaltBy::Random, buckets)) => {
                let bucket = self.chance.numbered(order).below(entry.order_seq(), buckets.into());
                Choice::ForRecord(self.partition_of(tenant, order, Some(bucket as u32), catalog)?)
            }
        })
    }

    #[inline]
    fn partition_of(
        &mut self,
        tenant: Option<TenantId>,
        order: u64,
        bucket: Option<u32>,
        catalog: &Catalog,
    ) -> Result<u32, String> {
        if self.has_order_in_key {
            return self.hash(tenant, order, bucket, catalog);
        }
        let id = tenant.unwrap_or(0);
        let known = match bucket {
            None => self.by_tenant[id as usize].checked_sub(1),
            Some(bucket) => self.by_tenant_and_bucket.get(&(id, bucket)).copied(),
        };
        if let Some(partition) = known {
            return Ok(partition);
        }
        let partition = self.hash(tenant, order, bucket, catalog)?;
        match bucket {
            None => self.by_tenant[id as usize] = partition + 1,
            Some(bucket) if self.by_tenant_and_bucket.len() < MAX_REMEMBERED => {
                self.by_tenant_and_bucket.insert((id, bucket), partition);
            }
            Some(_) => {}
        }
        Ok(partition)
    }

    fn hash(
        &mut self,
        tenant: Option<TenantId>,
        order: u64,
        bucket: Option<u32>,
        catalog: &Catalog,
    ) -> Result<u32, String> {
        let Key::Template(parts) = &self.route.key else { unreachable!("only keys are hashed") };
        let name = tenant.map_or("", |tenant| catalog.tenant_name(tenant, &mut self.name));
        write_key(&mut self.key, parts, name, order + 1, bucket);
        self.placement.of_key(name, &self.key)
    }
}
