//! A fixed set of orders, and the other producers that write to it.

use super::context::Context;
use crate::model::{FixedOrders, Nouns, Orders, Producer, ProducerId};
use crate::scenario::item::{Item, within_limit};
use crate::scenario::limits;

/// `None` if the producer's orders come and go. [`share`] fills in the count of another's.
pub fn read(id: ProducerId, orders: &Item, context: &Context) -> Option<Orders> {
    let owner = match orders.get("same_as").given() {
        Some(name) => name.pick("producer", &context.names.producers).unwrap_or(id),
        None if orders.get("count").is_given() => id,
        None => {
            orders.get("pick").unused("without orders.count or orders.same_as");
            return None;
        }
    };
    let (count, pick) = (orders.get("count").count(), orders.get("pick").chosen());
    let events = limits::ORDER_EVENTS as u32;
    Some(Orders {
        min_events: events,
        max_events: events,
        lifetime: limits::DURATION,
        fixed: Some(FixedOrders { count, owner, pick }),
    })
}

/// Gives each producer that writes to another's orders the tenants that they belong to.
pub fn share(section: &Item, producers: &mut [Producer]) {
    for (id, (_, item)) in section.entries().enumerate() {
        let Some(fixed) = producers[id].orders.fixed else { continue };
        let (owner, Nouns { tenant, order }) = (producers[fixed.owner].clone(), item.nouns());
        let Some(same_as) = item.get("orders").get("same_as").given() else {
            let all = fixed.total(&owner);
            let count = item.get("orders").get("count");
            within_limit(
                &count,
                all,
                limits::FIXED_ORDERS,
                &format!("{order:#} over all {tenant:#}"),
            );
            continue;
        };
        let count = section.get(&owner.name).get("orders").get("count");
        if !count.is_given() {
            let help = format!("give it one, as in {} = \"1M\"", count.path);
            same_as.refuse(format!("producer {} has no fixed set of {order:#}", owner.name), help);
        }
        let tenants = item.get("tenants");
        for own in ["count", "zipf", "keys"].into_iter().filter_map(|key| tenants.get(key).given())
        {
            own.contradicts(
                &same_as,
                format!("those {order:#} belong to the other producer's {tenant:#}"),
            );
        }
        let is_known = |name: &str| owner.tenants.named.iter().any(|tenant| tenant.name == name);
        let producer = &mut producers[id];
        for stranger in producer.tenants.named.iter().filter(|tenant| !is_known(&tenant.name)) {
            same_as.refuse(
                format!("producer {} names no {tenant} \"{}\"", owner.name, stranger.name),
                "add it to that producer's tenants.shares, if only with a share of 0",
            );
        }
        producer.tenants.rest = owner.tenants.rest;
        producer.orders.fixed = Some(FixedOrders { count: count.count(), ..fixed });
    }
}
