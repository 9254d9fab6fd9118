//! Puts a team's own partitioner or assignor into the model, for the whole of its timeline.

use std::sync::Arc;

use crate::model::{
    Action, Assignor, CustomAssignor, CustomPartitioner, Key, Plugin, PluginError, Protocol,
    Scenario, Setup, System,
};

/// `scenario` with this plug-in added to its input, and so to its model.
pub fn plug_in(mut scenario: Scenario, plugin: Plugin) -> Result<Scenario, PluginError> {
    match &plugin {
        Plugin::Partitioner { producer, partitioner } => {
            set_partitioner(&mut scenario, producer, partitioner)?;
        }
        Plugin::Assignor { group, assignor } => set_assignor(&mut scenario, group, assignor)?,
    }
    Arc::make_mut(&mut scenario.input).plugins.push(plugin);
    Ok(scenario)
}

fn set_partitioner(
    scenario: &mut Scenario,
    producer: &str,
    partitioner: &CustomPartitioner,
) -> Result<(), PluginError> {
    let names = scenario.setup.producers.iter().map(|one| one.name.as_str());
    let id = find("producer", producer, &Vec::from_iter(names)).map_err(PluginError)?;
    let keyed = |setup: &Setup| matches!(setup.producers[id].route.key, Key::Template(_));
    if !scenario.setups().any(|(_, setup)| keyed(setup)) {
        return Err(PluginError(format!("producer {producer} has no keys to partition")));
    }
    if scenario.setup.producers[id].route.system != System::Kafka {
        return Err(PluginError(format!("producer {producer} does not write to Kafka")));
    }
    scenario.edit_setups(|setup| {
        setup.producers[id].route.partitioner = Some(partitioner.clone());
    });
    for step in &mut scenario.timeline {
        if let Action::Migrate(migration) = &mut step.action
            && migration.producer == id
        {
            migration.to.partitioner = Some(partitioner.clone());
        }
    }
    Ok(())
}

fn set_assignor(
    scenario: &mut Scenario,
    group: &str,
    assignor: &CustomAssignor,
) -> Result<(), PluginError> {
    let id = find("group", group, &scenario.groups()).map_err(PluginError)?;
    let assignor = Assignor::Custom(assignor.clone());
    if !scenario.setup.groups[id].delivery.has_owners() {
        return Err(PluginError(format!("group {group} gives no partition to one owner")));
    }
    if matches!(scenario.setup.groups[id].membership.protocol, Protocol::Manual(_)) {
        return Err(PluginError(format!("group {group} is assigned by hand")));
    }
    scenario.edit_setups(|setup| match &mut setup.groups[id].membership.protocol {
        Protocol::Eager(own) | Protocol::Cooperative(own) | Protocol::Consumer(own) => {
            own.clone_from(&assignor)
        }
        Protocol::Manual(_) => {}
    });
    Ok(())
}

/// The place of a name that a program gave, or else a message that lists the choices.
pub fn find(kind: &str, name: &str, names: &[&str]) -> Result<usize, String> {
    let unknown =
        || format!("there is no {kind} \"{name}\"; the scenario has: {}", names.join(", "));
    names.iter().position(|known| *known == name).ok_or_else(unknown)
}
