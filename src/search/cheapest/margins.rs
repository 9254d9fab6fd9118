//! What a chosen setting can take: more traffic, and the loss of a pod or a broker.

use rayon::prelude::*;

use crate::explain::Limit;
use crate::metrics::RunResult;
use crate::model::{GroupId, Scenario, TopicPartition};
use crate::run_in_shares;
use crate::search::attempt::{first_line, is_goal, limit_of, shortfall};
use crate::search::demand::Demand;
use crate::search::{Setting, Watch, varied};
use crate::units::{MILLISECOND, Nanos, SECOND};

const GROWTH: [f64; 7] = [1.05, 1.1, 1.2, 1.35, 1.5, 2.0, 3.0];
/// How long a lost pod or broker is away, in a run that is long enough.
const ABSENCE: Nanos = 300 * SECOND;

#[derive(Clone, Debug)]
pub struct Headroom {
    /// The highest multiple of the traffic that passed, as all lower ones did. It is at least 1.
    pub passes: f64,
    /// The next multiple, unless all passed or it could not be run.
    pub fails: Option<(f64, RunResult)>,
    /// What the arithmetic finds too small at that multiple.
    pub limit: Option<Limit>,
}

/// A run in which something is lost at the peak.
#[derive(Clone, Debug)]
pub struct Mishap {
    /// The group that loses a pod, or `None` for a broker.
    pub group: Option<GroupId>,
    /// `None` also for the one broker of a scenario that declares none.
    pub broker: Option<String>,
    pub at: Nanos,
    pub absence: Nanos,
    /// The event, as `--set` takes it.
    pub event: Setting,
    pub result: Result<RunResult, String>,
}

pub fn passes(result: &RunResult) -> bool {
    result.passed() && shortfall(result).is_none()
}

pub fn of(chosen: &RunResult, watch: Watch) -> (Option<Headroom>, Vec<Mishap>) {
    let watch = |share: f64| watch(share / 2.0);
    let headroom = || (!chosen.scenario.has_trace()).then(|| headroom(&chosen.scenario, &watch));
    rayon::join(headroom, || mishaps(chosen, &watch))
}

/// Checks that describe the run itself could not pass another.
fn run_for_goals(mut scenario: Scenario, watch: Watch) -> Result<RunResult, String> {
    scenario.checks.retain(is_goal);
    run_in_shares(scenario, watch).map_err(|error| first_line(&error))
}

fn headroom(chosen: &Scenario, watch: Watch) -> Headroom {
    let mut headroom = Headroom { passes: 1.0, fails: None, limit: None };
    let mut left = 1.0;
    for factor in GROWTH {
        let mut scenario = chosen.clone();
        scenario.edit_setups(|it| it.producers.iter_mut().for_each(|it| it.rate *= factor));
        let share = left / 3.0;
        left -= share;
        let Ok(result) = run_for_goals(scenario, &|done| watch(done * share)) else { break };
        if !passes(&result) {
            headroom.limit = limit_of(&result.scenario);
            headroom.fails = Some((factor, result));
            break;
        }
        headroom.passes = factor;
    }
    watch(left);
    headroom
}

fn mishaps(chosen: &RunResult, watch: Watch) -> Vec<Mishap> {
    let (scenario, setup) = (&chosen.scenario, &chosen.scenario.setup);
    let (demand, groups) = (Demand::of(scenario), setup.chain.in_order());
    let quoted = |name: &str| toml::Value::from(name).to_string();
    let step = if scenario.duration >= 60 * SECOND { SECOND } else { MILLISECOND };
    let absence = ABSENCE.min(scenario.duration / 8);
    let unit = if absence >= 60 * SECOND { 60 * SECOND } else { step };
    let absence = (absence / unit * unit).max(MILLISECOND);
    let away = format!("\"{}ms\"", absence / MILLISECOND);
    let run = |group: Option<GroupId>| {
        // It comes a little way into the peak, and leaves time to recover.
        let peak = demand.peak(group.unwrap_or(groups[0]));
        let at =
            (peak.start + (peak.end - peak.start) / 4).min(scenario.duration / 4 * 3) / step * step;
        let broker = busiest_broker(chosen).filter(|_| group.is_none());
        let action = match group {
            Some(id) => format!(
                "crash={{group={},consumer={},restart_after={away}}}",
                quoted(&setup.groups[id].name),
                busiest_consumer(chosen, id, at)
            ),
            None => {
                let name = broker.as_ref().map(|name| format!("broker={},", quoted(name)));
                format!(
                    "broker_restart={{{}clean=false,downtime={away}}}",
                    name.unwrap_or_default()
                )
            }
        };
        let name = if group.is_some() { "pod-lost" } else { "broker-lost" };
        let event =
            Setting::new(&["events", name], format!("{{at=\"{}ms\",{action}}}", at / MILLISECOND));
        let watch = |share: f64| watch(share / (groups.len() + 1) as f64);
        let result = varied(scenario, std::slice::from_ref(&event)).map_err(|it| first_line(&it));
        let result = result.and_then(|scenario| run_for_goals(scenario, &watch));
        Mishap { group, broker, at, absence, event, result }
    };
    // A broker's restart is modelled only for consumer groups.
    let of_broker = setup.groups.iter().all(|it| it.delivery.has_owners()).then_some(None);
    let victims: Vec<_> = groups.iter().copied().map(Some).chain(of_broker).collect();
    victims.into_par_iter().with_max_len(1).map(run).collect()
}

/// An autoscaler always keeps its first pod.
fn busiest_consumer(chosen: &RunResult, id: GroupId, at: Nanos) -> u32 {
    let group = &chosen.scenario.setup_at(at).groups[id];
    let rows = chosen.consumer_rows().into_iter().filter(|row| row.group == id);
    let rows = rows.filter(|row| group.autoscaler.is_none() && row.consumer < group.consumers);
    rows.max_by_key(|row| row.processed).map_or(0, |row| row.consumer)
}

/// The one whose partitions get the most records.
fn busiest_broker(chosen: &RunResult) -> Option<String> {
    let (setup, rows) = (&chosen.scenario.setup, chosen.partition_rows());
    let records = |&id: &usize| -> u64 {
        let leader = |at: TopicPartition| setup.topics[at.topic].leaders.get(at.partition as usize);
        rows.iter().filter(|row| leader(row.partition) == Some(&id)).map(|row| row.produced).sum()
    };
    (0..setup.brokers.len()).max_by_key(records).map(|id| setup.brokers[id].name.clone())
}
