//! The library, as a team would use it from its own tests.

use skewsim::{Assign, Overrides, Partitioner, Scenario, TopicPartition, scenario};

/// The `set` shows that a plug-in outlasts a change of the system.
fn scenario() -> Scenario {
    let text = "duration = '1m'
        topics.orders.partitions = 4
        producers.shop = { rate = 1000, arrivals = 'steady' }
        groups.billing = { consumers = 4, capacity = 400 }
        events.busier = { at = '30s', set.producers.shop.rate = 1200 }
        checks.second_half = { metric = 'lag_slope', from = '30s', max = 1 }";
    scenario::parse(text, &Overrides::default()).unwrap()
}

fn slope(scenario: Scenario) -> f64 {
    let result = skewsim::run(scenario).unwrap();
    result.check("second_half").unwrap().measurement.get().unwrap().round()
}

#[derive(Debug)]
struct Always(u32);

impl Partitioner for Always {
    fn partition(&self, _key: &[u8], _partitions: u32) -> Option<u32> {
        Some(self.0)
    }
}

#[derive(Debug)]
struct AllToTheFirst;

impl Assign for AllToTheFirst {
    fn assign(
        &self,
        all: &[TopicPartition],
        owned: &[Vec<TopicPartition>],
    ) -> Vec<Vec<TopicPartition>> {
        let mut shares = vec![Vec::new(); owned.len()];
        shares[0] = all.to_vec();
        shares
    }
}

#[test]
fn plug_ins_decide_where_the_load_goes() {
    assert_eq!(slope(scenario()), 0.0);
    assert_eq!(slope(scenario().with_partitioner("shop", Always(3)).unwrap()), 1200.0 - 400.0);
    assert_eq!(slope(scenario().with_assignor("billing", AllToTheFirst).unwrap()), 1200.0 - 400.0);
}

#[test]
fn a_misplaced_or_broken_plug_in_is_an_error() {
    let misnamed = scenario().with_partitioner("shp", Always(0)).unwrap_err();
    assert_eq!(misnamed.to_string(), "there is no producer \"shp\"; the scenario has: shop");
    assert!(skewsim::run(scenario().with_partitioner("shop", Always(4)).unwrap()).is_err());
}
