//! The standard remedies as settings, from the least effort to the most.

use super::columns::Breakage;
use super::patient::Patient;
use super::trouble::Trouble;
use crate::model::{Delivery, Scenario};
use crate::search::Setting;

/// Multiples of what there is, for remedies that come in sizes.
pub const FACTORS: [f64; 16] =
    [1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0, 48.0, 64.0, 96.0, 128.0, 256.0];

/// One remedy in rising sizes.
#[derive(Clone)]
pub struct Recipe {
    pub rungs: Vec<Rung>,
    pub catch: String,
    pub assumption: Option<String>,
    pub is_wishful: bool,
    pub changes_delivery: bool,
    /// Whether it enlarges a downstream or a broker, which must then be within the target too.
    pub is_of_shared_limit: bool,
    /// Whether arithmetic cannot tell which size is enough.
    pub is_sized_by_runs: bool,
    /// For a key made of another column of a trace.
    pub breakage: Option<Breakage>,
}

#[derive(Clone)]
pub struct Rung {
    pub label: String,
    pub settings: Vec<Setting>,
}

/// Every kind of remedy. A kind that does not apply has no rungs.
pub fn recipes(scenario: &Scenario, trouble: &Trouble) -> Result<Vec<Recipe>, String> {
    let patient = Patient::new(scenario, trouble)?;
    let as_it_is = Rung { label: "As it is".into(), settings: Vec::new() };
    let mut recipes = vec![recipe(vec![as_it_is], "")];
    let order = &scenario.setup.nouns.order;
    let rekeying = format!(
        "Changing a key in place reorders open {order:#}; migrate with the strategy new_orders."
    );
    let joining = match patient.group.delivery {
        Delivery::Partitions => "Adding them rebalances the group.",
        Delivery::KeyShared(_) => "A key that moves to a new one waits for its former consumer.",
        Delivery::Share(_) | Delivery::MessageGroups(_) => "They must be paid for.",
    };
    let spreading =
        |rungs, catch| Recipe { assumption: patient.assumption(), ..recipe(rungs, catch) };
    recipes.extend([
        recipe(patient.smaller_polls(), "Each poll has a fixed cost, which now comes more often."),
        recipe(patient.fewer_commits(), "A crash replays or loses more records."),
        recipe(patient.prompt_fetches(), "The brokers get more and smaller fetches."),
        recipe(patient.longer_session(), "The group takes that long to notice a crash."),
        recipe(patient.default_retention(trouble.expires), "The brokers need more disk."),
        recipe(patient.dead_letters(), "Someone must look after the dead letters."),
        recipe(patient.mended(), "Someone must find out why it is slow."),
        recipe(patient.consumers(), joining),
        recipe(patient.other_assignor(), "Changing the assignor takes a rolling restart."),
        spreading(
            patient.pool(),
            "The handler must be safe to run in parallel, and commit the lowest unfinished offset.",
        ),
        recipe(
            patient.partitions(),
            "Keys move to other partitions, and can overtake their own backlog.",
        ),
        spreading(patient.key_by_order(), &rekeying),
        spreading(patient.salt(&order.id(), &format!("by {order}")), &rekeying),
        recipe(
            patient.salt("random", "at random"),
            &format!("Each {order}'s records spread over partitions for good."),
        ),
        recipe(patient.quota("defer", "deferred"), "The backlog moves to the producer."),
        recipe(patient.quota("drop", "dropped"), "The excess is gone for good."),
    ]);
    recipes.extend(patient.scaling());
    recipes.extend(patient.other_columns(&rekeying));
    let wishful = |rungs, catch| Recipe { is_wishful: true, ..recipe(rungs, catch) };
    let shared = |rungs, catch| Recipe { is_of_shared_limit: true, ..wishful(rungs, catch) };
    recipes.extend([
        wishful(patient.faster_handler(), "Someone must make the handler that much faster."),
        shared(patient.downstream(), "Someone must give the downstream that capacity."),
        shared(
            patient.brokers(trouble.limit.as_ref().map(|limit| limit.kind)),
            "Moving leaders to a quieter broker may do as well.",
        ),
    ]);
    recipes.extend(patient.other_deliveries());
    if scenario.setup.groups.len() > 1 {
        let own = recipes[1..].iter_mut().filter(|recipe| !recipe.is_of_shared_limit);
        for rung in own.flat_map(|recipe| &mut recipe.rungs) {
            rung.label = format!("{} at {}", rung.label, patient.group.name);
        }
    }
    let late = "A record that takes longer is applied out of sequence.";
    recipes.push(recipe(super::tuning::merger_timeouts(scenario), late));
    recipes.extend(super::writers::recipes(scenario));
    Ok(recipes)
}

pub fn recipe(rungs: Vec<Rung>, catch: &str) -> Recipe {
    Recipe {
        rungs,
        catch: catch.into(),
        assumption: None,
        is_wishful: false,
        changes_delivery: false,
        is_of_shared_limit: false,
        is_sized_by_runs: false,
        breakage: None,
    }
}

/// `count` times each factor, rounded up, without repeats.
pub fn multiples(count: u32) -> Vec<u32> {
    let mut multiples: Vec<u32> =
        FACTORS.map(|factor| (f64::from(count.max(1)) * factor).ceil() as u32).into();
    multiples.dedup();
    multiples
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// Rounded down to two digits, as a person would set it.
pub fn two_digits(value: f64) -> f64 {
    let exponent = value.log10().floor() as i32 - 1;
    let digits = (value / 10f64.powi(exponent) + 1e-9).floor();
    if exponent < 0 { digits / 10f64.powi(-exponent) } else { digits * 10f64.powi(exponent) }
}
