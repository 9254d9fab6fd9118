//! How one sender's records fall on a topic's partitions.

use std::rc::Rc;

use super::senders::{HASHED_KEYS, Sender, SenderId, Who, write_name};
use crate::kafka::{self, Placement};
use crate::model::*;
use crate::units::seconds;

/// How many of a partition's heaviest keys are kept.
pub const TOP_KEYS: usize = 3;
/// How many order keys are put to a custom partitioner, whose spread cannot be assumed even.
const SAMPLED_ORDERS: u64 = 100_000;
/// With more open orders than this, their places even out however long they last.
const FEW_ORDERS: u64 = 10_000;

/// The part of a sender's records that one partition takes.
#[derive(Clone, Default)]
pub struct Portion {
    pub partition: u32,
    pub share: f64,
    /// How many lasting keys land here.
    pub keys: u64,
    /// Whether some of the share has no lasting key.
    pub has_other_keys: bool,
    /// (key, tenant, its share of the sender's records), heaviest first.
    pub top_keys: Vec<(String, String, f64)>,
}

/// Works out spreads, each only once: hashing a crowd is the slow part of the arithmetic.
pub struct Spreads<'a> {
    senders: &'a [Sender],
    duration_s: f64,
    known: Vec<Vec<(Case, Rc<[Portion]>)>>,
}

#[derive(PartialEq)]
struct Case {
    route: Route,
    partitions: u32,
    lasting_orders: Option<u64>,
}

impl<'a> Spreads<'a> {
    pub fn new(scenario: &Scenario, senders: &'a [Sender]) -> Self {
        let known = senders.iter().map(|_| Vec::new()).collect();
        Spreads { senders, duration_s: seconds(scenario.duration), known }
    }

    pub fn of(
        &mut self,
        sender: SenderId,
        setup: &Setup,
        route: &Route,
    ) -> Result<Rc<[Portion]>, String> {
        let case = Case {
            route: route.clone(),
            partitions: setup.topics[route.topic].partitions,
            lasting_orders: lasting_orders(&self.senders[sender], setup, self.duration_s),
        };
        if let Some((_, spread)) = self.known[sender].iter().find(|(known, _)| *known == case) {
            return Ok(spread.clone());
        }
        let earlier = self.senders[..sender].iter().filter(|earlier| earlier.share(setup) > 0.0);
        let first_order = || 1 + earlier.map(|earlier| earlier.open_orders(setup)).sum::<u64>();
        let spread: Rc<[Portion]> =
            spread(&self.senders[sender], setup, &case, first_order)?.into();
        self.known[sender].push((case, spread.clone()));
        Ok(spread)
    }
}

/// The number of the sender's open orders, if they are few and stay open for most of the run.
pub fn lasting_orders(sender: &Sender, setup: &Setup, duration_s: f64) -> Option<u64> {
    let producer = &setup.producers[sender.producer];
    let open = sender.open_orders(setup);
    let sent_by_each = producer.rate * sender.share(setup) * duration_s / open as f64;
    let lasts = producer.orders.max_events > 1 && producer.orders.mean_events() >= sent_by_each;
    (lasts && open <= FEW_ORDERS).then_some(open)
}

fn spread(
    sender: &Sender,
    setup: &Setup,
    case: &Case,
    first_order: impl FnOnce() -> u64,
) -> Result<Vec<Portion>, String> {
    let producer = &setup.producers[sender.producer];
    let tenant = sender.tenant().unwrap_or_default();
    let mut tally = Tally::new(producer, case);
    let salt = case.route.salt.as_ref().filter(|salt| salt.applies_to(tenant));
    let buckets: Vec<Option<u32>> = match salt {
        Some(salt) => (0..salt.buckets).map(Some).collect(),
        None => vec![None],
    };
    let per_bucket = 1.0 / buckets.len() as f64;
    let parts = match &case.route.key {
        Key::Template(parts) => parts,
        Key::None => return Ok(tally.finish(tenant, None)),
        Key::Weights(weights) => return Ok(tally.finish(tenant, Some(weights))),
    };
    let by_order = parts.contains(&KeyPart::Order);
    let salt_by_order = salt.filter(|salt| salt.by == SaltBy::Order);
    match (&sender.who, case.lasting_orders) {
        (Who::Crowd(crowd), _) if parts.contains(&KeyPart::Tenant) => {
            if !by_order || case.route.partitioner.is_some() {
                let mut name = String::new();
                let hashed = crowd.leading.iter().enumerate().take(HASHED_KEYS / buckets.len());
                for (rank, &share) in hashed.filter(|&(_, &share)| share > 0.0) {
                    write_name(&mut name, &producer.tenants.rest, rank);
                    for &bucket in &buckets {
                        let key = (parts.as_slice(), name.as_str(), rank as u64 + 1, bucket);
                        tally.add(key, share * per_bucket, !by_order)?;
                    }
                }
            }
        }
        (_, Some(open)) if by_order || salt_by_order.is_some() => {
            for order in (first_order()..).take(open as usize) {
                let own = salt_by_order.map(|salt| [Some(kafka::salt_bucket(order, salt.buckets))]);
                let buckets = own.as_ref().map_or(&buckets[..], |own| own);
                for &bucket in buckets {
                    let share = 1.0 / (open as f64 * buckets.len() as f64);
                    tally.add((parts, tenant, order, bucket), share, true)?;
                }
            }
        }
        _ if !by_order => {
            for &bucket in &buckets {
                tally.add((parts, tenant, 0, bucket), per_bucket, true)?;
            }
        }
        _ if case.route.partitioner.is_some() => {
            for (order, &bucket) in (1..=SAMPLED_ORDERS).zip(buckets.iter().cycle()) {
                tally.add((parts, tenant, order, bucket), 1.0 / SAMPLED_ORDERS as f64, false)?;
            }
        }
        _ => {}
    }
    Ok(tally.finish(tenant, None))
}

/// Adds up keys by the partition where they land.
struct Tally {
    /// Each client among the instances, with its share of them.
    clients: Vec<(Placement, f64)>,
    portions: Vec<Portion>,
    key: Vec<u8>,
    landings: Vec<(u32, f64)>,
}

impl Tally {
    fn new(producer: &Producer, case: &Case) -> Tally {
        use ProducerClient::*;
        let clients = [Java, Librdkafka, Sarama].into_iter().filter_map(|client| {
            let count = producer.instances.iter().filter(|one| one.client == client).count();
            let share = count as f64 / producer.instances.len() as f64;
            (count > 0).then(|| (Placement::new(&case.route, client, case.partitions), share))
        });
        let empty = |partition| Portion { partition, ..Portion::default() };
        Tally {
            clients: clients.collect(),
            portions: (0..case.partitions).map(empty).collect(),
            key: Vec::new(),
            landings: Vec::new(),
        }
    }

    fn add(
        &mut self,
        (parts, tenant, order, bucket): (&[KeyPart], &str, u64, Option<u32>),
        share: f64,
        lasts: bool,
    ) -> Result<(), String> {
        kafka::write_key(&mut self.key, parts, tenant, order, bucket);
        self.landings.clear();
        for (placement, part) in &self.clients {
            let partition = placement.of_key(tenant, &self.key)?;
            match self.landings.iter_mut().find(|(known, _)| *known == partition) {
                Some((_, sum)) => *sum += share * part,
                None => self.landings.push((partition, share * part)),
            }
        }
        for &(partition, share) in &self.landings {
            let portion = &mut self.portions[partition as usize];
            portion.share += share;
            portion.keys += u64::from(lasts);
            portion.has_other_keys |= !lasts;
            if lasts && portion.top_keys.get(TOP_KEYS - 1).is_none_or(|last| share > last.2) {
                let key = String::from_utf8_lossy(&self.key).into_owned();
                let place = portion.top_keys.partition_point(|heavier| heavier.2 >= share);
                portion.top_keys.insert(place, (key, tenant.to_owned(), share));
                portion.top_keys.truncate(TOP_KEYS);
            }
        }
        Ok(())
    }

    /// Spreads what no key has claimed by `weights`, or evenly.
    fn finish(mut self, tenant: &str, weights: Option<&[f64]>) -> Vec<Portion> {
        let left = 1.0 - self.portions.iter().map(|portion| portion.share).sum::<f64>();
        let placement = &self.clients[0].0;
        let targets: Vec<(u32, f64)> = match (placement.reserved_for(tenant), weights) {
            _ if left < 1e-9 => Vec::new(),
            (Some(partition), _) => vec![(partition, 1.0)],
            (None, Some(weights)) => (0..).zip(weights).map(|(at, &part)| (at, part)).collect(),
            (None, None) => placement.shared().iter().map(|&at| (at, 1.0)).collect(),
        };
        let targets = &targets[..targets.len().min(self.portions.len())];
        let total: f64 = targets.iter().map(|&(_, weight)| weight).sum();
        for &(partition, weight) in targets {
            self.portions[partition as usize].share += left * weight / total;
            self.portions[partition as usize].has_other_keys = true;
        }
        self.portions.retain(|portion| portion.share > 0.0);
        self.portions
    }
}
