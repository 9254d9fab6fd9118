//! Whose a backlog is. How a consumer divides its time among its partitions depends on its fetches,
//! so the arithmetic knows only their sum.

use std::collections::BTreeMap;

use super::cluster::Bind;
use super::cost;
use super::course::Course;
use super::fluid::{Fluid, LaneStage, Stage};
use super::working::highest;
use crate::model::{GroupId, Setup};
use crate::units::format;

/// So many partitions are named one by one.
const LISTED: usize = 4;

/// Partitions whose backlogs are told as one.
#[derive(Clone)]
pub struct Holder {
    pub group: GroupId,
    /// `None` if the partitions have no consumer, or several that share a full downstream.
    pub consumer: Option<u32>,
    /// In order, and never empty.
    pub lanes: Vec<usize>,
    pub course: Course,
}

/// The group's partitions that take or hold records in this stage, by holder.
pub fn holders(fluid: &Fluid, stage: &Stage, group: GroupId) -> Vec<Holder> {
    let works = |lane: &LaneStage| stage.is_working(group, lane.owner);
    let active = fluid.lanes_of(group).filter(|&lane| stage.lanes[lane].is_active());
    let held_by_downstream = (active.clone().map(|lane| &stage.lanes[lane]))
        .filter(|lane| matches!(lane.course.bind, Some(Bind::Downstream(_))));
    let mut owners = held_by_downstream.map(|lane| lane.owner);
    let is_pooled = owners.next().is_some_and(|first| owners.any(|other| other != first));

    let mut sets: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for lane in active {
        let works = works(&stage.lanes[lane]);
        let consumer = stage.lanes[lane].owner.filter(|_| !(works && is_pooled));
        sets.entry((consumer, works)).or_default().push(lane);
    }
    let holder = |((consumer, works), mut lanes): ((Option<u32>, bool), Vec<usize>)| {
        // A client fetches from each broker apart, so a full one holds up no other's partitions.
        let binds = || lanes.iter().filter_map(|&lane| stage.lanes[lane].course.bind.as_ref());
        let count = lanes.len();
        if binds().next().is_some() && binds().all(|bind| matches!(bind, Bind::Broker(_))) {
            lanes.retain(|&lane| stage.lanes[lane].course.bind.is_some());
        }
        let parts: Vec<&Course> = lanes.iter().map(|&lane| &stage.lanes[lane].course).collect();
        let course = match (&parts[..], stage.totals.get(&(group, consumer))) {
            ([only], _) => Course::clone(only),
            (_, Some(total)) if works && lanes.len() == count => total.clone(),
            _ => Course::sum(&parts, stage.times()),
        };
        Holder { group, consumer, lanes, course }
    };
    sets.into_iter().map(holder).collect()
}

/// How many stages of the run pass before much of a consumer's backlog, which the group's `peak`
/// gives the scale of, goes to several consumers in parts that the arithmetic does not know.
pub fn undivided_stages(fluid: &Fluid, group: GroupId, peak: f64) -> usize {
    let is_divided = |pair: &[Stage]| {
        let (stage, next) = (&pair[0], &pair[1]);
        holders(fluid, stage, group).iter().any(|holder| {
            let mut owners = holder.lanes.iter().map(|&lane| next.lanes[lane].owner);
            let parts = owners.next().is_some_and(|first| owners.any(|other| other != first));
            parts && holder.misplaced(fluid, stage) > peak / 2.0
        })
    };
    fluid.run().windows(2).position(is_divided).map_or(fluid.run().len(), |stage| stage + 1)
}

impl Holder {
    /// The most records that a run could leave on other partitions of the holder than the fluid.
    pub fn misplaced(&self, fluid: &Fluid, stage: &Stage) -> f64 {
        if self.consumer.is_none() || !self.is_working(stage) {
            return 0.0;
        }
        let group = &stage.phase.setup.groups[self.group];
        let waiting = |&lane: &usize| {
            let Some(load) = stage.load.partition(fluid.lanes[lane].at) else { return 0.0 };
            let fetch = cost::fetched_ahead(group, load.bytes_per_s / load.records_per_s);
            (load.records_per_s * self.course.behind_s).min(fetch)
        };
        let waiting: Vec<f64> = self.lanes.iter().map(waiting).collect();
        // One of them is being served, and so does not wait.
        let most = waiting.iter().copied().fold(0.0, f64::max);
        (waiting.iter().sum::<f64>() - most).min(self.course.lag)
    }

    pub fn sum(&self, stage: &Stage, figure: impl Fn(&LaneStage) -> f64) -> f64 {
        self.lanes.iter().map(|&lane| figure(&stage.lanes[lane])).sum()
    }

    pub fn is_working(&self, stage: &Stage) -> bool {
        stage.is_working(self.group, stage.lanes[self.lanes[0]].owner)
    }

    /// The lane that brings most work, of those whose backlog grows, or else of all.
    pub fn heaviest(&self, stage: &Stage) -> usize {
        let work = |lane: usize| stage.lanes[lane].peak_input * stage.lanes[lane].record_s;
        let lanes = self.lanes.iter().copied();
        let growing = lanes.clone().filter(|&lane| stage.lanes[lane].course.growth() > 0.0);
        highest(growing, work).or_else(|| highest(lanes, work)).unwrap_or(self.lanes[0])
    }

    /// The summed backlog of the same partitions in any stage, whoever has them then.
    pub fn course_in(&self, fluid: &Fluid, stage: &Stage) -> Course {
        let is_ours = |lane: &usize| self.lanes.binary_search(lane).is_ok();
        let others = holders(fluid, stage, self.group);
        let mut parts = Vec::new();
        for other in &others {
            let mut behind = other.lanes.iter().filter(|&&it| stage.lanes[it].course.peak > 0.0);
            if behind.all(is_ours) {
                parts.push(&other.course);
            } else {
                let ours = other.lanes.iter().filter(|lane| is_ours(lane));
                parts.extend(ours.map(|&lane| &stage.lanes[lane].course));
            }
        }
        Course::sum(&parts, stage.times())
    }

    /// `partition 3`, `consumer 0` or `group billing`.
    pub fn name(&self, fluid: &Fluid, setup: &Setup) -> String {
        match (&self.lanes[..], self.consumer) {
            (&[lane], _) => fluid.lanes[lane].name(setup),
            (_, Some(consumer)) => format!("consumer {consumer}{}", setup.group_suffix(self.group)),
            (_, None) => format!("group {}", setup.groups[self.group].name),
        }
    }

    /// ` on partitions 0 and 1`, ` on its 13 partitions`, or nothing for one.
    pub fn whereabouts(&self, fluid: &Fluid) -> String {
        let partitions = format::counted(self.lanes.len() as u64, "partition");
        let has_one_topic = fluid.forecast().phase.setup.topics.len() == 1;
        let number = |&lane: &usize| fluid.lanes[lane].at.partition.to_string();
        match (&self.lanes[..], self.consumer) {
            ([_], _) => String::new(),
            ([others @ .., last], _) if has_one_topic && others.len() < LISTED => {
                let others: Vec<String> = others.iter().map(number).collect();
                format!(" on partitions {} and {}", others.join(", "), number(last))
            }
            (_, Some(_)) => format!(" on its {partitions}"),
            (_, None) => format!(" on {partitions}"),
        }
    }
}
