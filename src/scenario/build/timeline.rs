//! Events in order of time, with the whole system after each change.

use std::sync::Arc;

use super::{Context, action, group, profile, setup, within_limit};
use crate::model::{
    Action, GroupId, Merger, Migration, OrderedBy, Scenario, Setup, Step, Strategy,
};
use crate::scenario::document::{Node, Table, Value, merge};
use crate::scenario::error::{Problem, suggest};
use crate::scenario::item::Item;
use crate::scenario::keys::{ACTIONS, SCENARIO, SECTIONS};
use crate::scenario::limits;
use crate::units::Nanos;

const ROUTE_KEYS: [&str; 6] = ["topic", "key", "weights", "salt", "reserve", "partition_map"];

/// The start of an event, or its `until`.
struct Moment<'a> {
    at: Nanos,
    undoes: bool,
    name: &'a str,
    event: Item<'a>,
    action: &'static str,
}

/// The system as the events so far have left it.
struct Replay<'a> {
    root: &'a Item<'a>,
    context: &'a Context<'a>,
    /// The changes in force, oldest first, by event.
    changes: Vec<(&'a str, Node)>,
    tree: Node,
    setup: Arc<Setup>,
    /// Groups that a `reassign` has taken from their coordinator.
    reassigned: Vec<(GroupId, Item<'a>)>,
    mergers: Vec<(GroupId, Merger)>,
    /// How much all the setups hold together.
    parts: u64,
}

pub fn read<'a>(root: &'a Item<'a>, context: &'a Context<'a>, scenario: &mut Scenario) {
    let mut replay = Replay {
        root,
        context,
        changes: Vec::new(),
        tree: root.node.cloned().unwrap_or_default(),
        setup: scenario.setup.clone(),
        reassigned: Vec::new(),
        mergers: Vec::new(),
        parts: 0,
    };
    for moment in moments(&root.get("events"), context) {
        if let Some(action) = replay.apply(&moment) {
            let Moment { at, undoes, name, .. } = moment;
            scenario.timeline.push(Step { at, name: name.to_owned(), undoes, action });
        }
    }

    // A merger must see every record from the start, so all setups have it.
    let later = scenario.timeline.iter_mut().filter_map(|step| match &mut step.action {
        Action::Set(setup) => Some(setup),
        _ => None,
    });
    for setup in later.chain([&mut scenario.setup]) {
        for &(group, merger) in &replay.mergers {
            Arc::make_mut(setup).groups[group].merger = Some(merger);
        }
    }
}

/// At one time, what ends comes before what starts, and then the order is that of the file.
fn moments<'a>(events: &Item<'a>, context: &Context) -> Vec<Moment<'a>> {
    let mut moments = Vec::new();
    for (name, event) in events.entries() {
        let Some(&action) = ACTIONS.iter().find(|action| event.get(action).is_given()) else {
            if event.is_compound() && event.keys().all(|key| ["at", "until"].contains(&key)) {
                event.refuse(
                    "an event needs an action",
                    format!("add one of {}", ACTIONS.join(", ")),
                );
            }
            continue;
        };
        let (start, end) = (event.get("at"), event.get("until"));
        let at = context.moment(&start);
        match end.whole() {
            Some(_) if !["set", "throttle"].contains(&action) => {
                end.contradicts(&event.get(action), "only a set or a throttle can be undone");
            }
            Some(until) if at.is_some_and(|at| until <= at) => {
                end.contradicts(&start, "until must be later than at")
            }
            Some(until)
                if at.is_some() && context.duration.is_some_and(|duration| until <= duration) =>
            {
                moments.push(Moment {
                    at: until,
                    undoes: true,
                    name,
                    event: event.clone(),
                    action,
                });
            }
            _ => {}
        }
        // An event without a valid time is still checked, after the others.
        moments.push(Moment { at: at.unwrap_or(Nanos::MAX), undoes: false, name, event, action });
    }
    moments.sort_by_key(|moment| (moment.at, !moment.undoes));
    moments
}

impl<'a> Replay<'a> {
    fn apply(&mut self, moment: &Moment<'a>) -> Option<Action> {
        let item = moment.event.get(moment.action);
        item.node?.table()?;
        let names = &self.context.names;
        match moment.action {
            "set" if moment.undoes => self.undo(moment).map(Action::Set),
            "set" => self.set(moment, &item).map(Action::Set),
            "throttle" if moment.undoes => Some(Action::Unthrottle),
            "throttle" => action::throttle(&item, names, &self.setup),
            "migrate" => self.migrate(moment, &item).map(Action::Migrate),
            kind => {
                let id = item.get("group").pick("group", &names.groups)?;
                let group =
                    Item::root(&self.tree, item.problems).get("groups").get(names.groups[id]);
                if kind == "reassign" {
                    self.reassigned.push((id, item.clone()));
                }
                action::on_group(kind, &item, id, &group, &self.setup)
            }
        }
    }

    fn set(&mut self, moment: &Moment<'a>, item: &Item) -> Option<Arc<Setup>> {
        let mut after = self.tree.clone();
        merge(&mut after, item.node?, SCENARIO);
        let [before, merged] = [&self.tree, &after].map(|tree| Item::root(tree, item.problems));
        if !can_change(item, &before, &merged) {
            return None;
        }
        self.changes.push((moment.name, item.node?.clone()));
        self.tree = after;
        self.read_again(moment, &moment.event)
    }

    fn undo(&mut self, moment: &Moment) -> Option<Arc<Setup>> {
        self.changes.remove(self.changes.iter().position(|(name, _)| *name == moment.name)?);
        self.tree = self.root.node?.clone();
        for (_, change) in &self.changes {
            merge(&mut self.tree, change, SCENARIO);
        }
        self.read_again(moment, &moment.event.get("until"))
    }

    /// Reads the system from the changed tree, and makes it the one in force.
    fn read_again(&mut self, moment: &Moment, cause: &Item) -> Option<Arc<Setup>> {
        let problems = self.root.problems;
        if self.parts > limits::CHANGED_PARTS || problems.is_full() {
            return None;
        }
        let root = Item::root(&self.tree, problems);
        self.parts += parts(&root, &self.setup);
        let what = "partitions, tenants and keys, counted once for each set,";
        within_limit(&moment.event, self.parts, limits::CHANGED_PARTS, what).then_some(())?;
        let after = problems
            .after_event(&cause.path, || setup::read(&root, self.context, Some(&self.setup)))?;

        for (old, new) in self.setup.topics.iter().zip(&after.topics) {
            if (1..old.partitions).contains(&new.partitions) {
                let reason = format!(
                    "takes topic \"{}\" from {} partitions to {}",
                    old.name, old.partitions, new.partitions
                );
                cause.refuse(reason, "Kafka can add partitions, and never remove them");
            }
        }
        for (id, reassign) in &self.reassigned {
            let size = |setup: &Setup| {
                let group = &setup.groups[*id];
                (
                    group.consumers,
                    group.topics.iter().map(|&topic| setup.topics[topic].partitions).sum::<u32>(),
                )
            };
            if size(&self.setup) != size(&after) {
                cause.contradicts(
                    reassign,
                    "after an explicit assignment, the group's consumers and partitions are fixed",
                );
            }
        }
        self.setup = Arc::new(after);
        Some(self.setup.clone())
    }

    fn migrate(&mut self, moment: &Moment<'a>, item: &Item) -> Option<Migration> {
        let names = &self.context.names;
        let producer = item.get("producer").pick("producer", &names.producers)?;
        let change = route_change(item)?.nested(&["producers", names.producers[producer]]);
        let before = self.setup.producers[producer].route.clone();
        merge(&mut self.tree, &change, SCENARIO);
        self.changes.push((moment.name, change));
        let to = self.read_again(moment, item)?.producers[producer].route.clone();
        if to == before {
            item.problems.notice(format!("{} leads to the route already in use", item.path));
        }
        let strategy = action::strategy(item, &self.setup.producers[producer]);
        if strategy == Strategy::Merge {
            self.add_mergers(item, to.topic);
        }
        Some(Migration { producer, to, strategy })
    }

    fn add_mergers(&mut self, migrate: &Item, topic: usize) {
        let merger = group::merger(migrate);
        let is_set = ["buffer", "timeout"].iter().any(|key| migrate.get(key).is_given());
        for (id, group) in self.setup.groups.iter().enumerate() {
            if !group.topics.contains(&topic) || group.ordered_by == OrderedBy::None {
                continue;
            }
            let added =
                self.mergers.iter().find(|(other, _)| *other == id).map(|&(_, merger)| merger);
            match group.merger.or(added) {
                None => self.mergers.push((id, merger)),
                Some(other) if is_set && other != merger => migrate.contradicts(
                    &self.root.get("groups").get(&group.name).get("merger"),
                    "a group has one merger, with one buffer and timeout",
                ),
                Some(_) => {}
            }
        }
    }
}

/// The keys of `migrate` that describe the new route. A new key starts from a plain route.
fn route_change(migrate: &Item) -> Option<Node> {
    let node = migrate.node?;
    let given = ROUTE_KEYS.iter().filter_map(|&key| Some((key.to_owned(), node.get(key)?.clone())));
    let mut change: Table = given.collect();
    if change.is_empty() && node.get("partition_file").is_none() {
        migrate.refuse("a migration needs somewhere to go", "give a topic, a key or a salt");
        return None;
    }
    let mut cleared = Table::new();
    if change.contains_key("key") || change.contains_key("weights") {
        let off = Node::new(Value::Flag(false), node.place.clone());
        cleared.extend(ROUTE_KEYS[3..].iter().map(|&key| (key.to_owned(), off.clone())));
    }
    cleared.append(&mut change);
    Some(Node::new(Value::Table(Arc::new(cleared)), node.place.clone()))
}

/// Whether `change` touches only what can change in a running system. It is also validated.
fn can_change(change: &Item, before: &Item, after: &Item) -> bool {
    if change.node.and_then(Node::table).is_none_or(Table::is_empty) {
        change.refuse("expected keys to change", "write set.groups.NAME.capacity = \"12000/s\"");
        return false;
    }
    let noun = SECTIONS.iter().find(|(section, _)| *section == before.path).map(|&(_, noun)| noun);
    let mut can = true;
    for key in change.keys() {
        if let Some(noun) = noun {
            let names: Vec<&str> = before.keys().collect();
            can &= change.get(key).find(noun, key, &names).is_some()
                && can_change(&change.get(key), &before.get(key), &after.get(key));
            continue;
        }
        let Some(field) = change.fields().iter().find(|field| field.name == key) else {
            change.refuse_unknown(key);
            can = false;
            continue;
        };
        let item = change.get(key);
        if field.kind.has_live_field() {
            can &= can_change(&item, &before.get(key), &after.get(key));
        } else if !field.is_live {
            let live =
                change.fields().iter().filter(|field| field.is_live || field.kind.has_live_field());
            let help = suggest("", live.map(|field| field.name));
            let problem = Problem::new(format!("{}: cannot change in a running system", item.path));
            item.problems.add(|| item.at_key(problem.help(help)));
            can = false;
        } else if let Some(shape) =
            (key == "rate").then(|| profile::sets_the_rate(before)).flatten()
        {
            item.contradicts(
                &shape,
                "that gives the rate for the whole run; for a step on top of it, use bursts",
            );
        } else {
            // Only the merged value can tell whether a required key is missing.
            after.get(key).renamed(&item.path).validate();
            item.refuse_alternatives(change, field);
        }
    }
    can
}

/// A measure of the time and memory that reading the system once takes.
fn parts(root: &Item, setup: &Setup) -> u64 {
    let size = |node: &Node| node.table().map_or(node.elements().len(), Table::len);
    let sections = SECTIONS.iter().flat_map(|(section, _)| root.get(section).entries());
    let written: usize = sections
        .flat_map(|(_, entry)| entry.node.into_iter().flat_map(Node::entries))
        .filter(|(key, _)| *key != "rate_curve")
        .map(|(_, node)| 10 + size(node))
        .sum();
    let tenants: usize = setup
        .producers
        .iter()
        .map(|producer| producer.tenants.named.len() + producer.instances.len())
        .sum();
    let leaders: usize = setup.topics.iter().map(|topic| topic.leaders.len()).sum();
    let assigned = setup
        .groups
        .iter()
        .any(|group| matches!(group.membership.protocol, crate::model::Protocol::Manual(_)));
    (written + tenants + leaders) as u64 + if assigned { setup::group_partitions(setup) } else { 0 }
}
