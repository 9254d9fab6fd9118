//! Puts a team's own partitioner or assignor into a scenario, for the whole of its timeline.

use std::sync::Arc;

use crate::Error;
use crate::model::{
    Action, Assign, Assignor, CustomAssignor, CustomPartitioner, Key, Partitioner, Protocol,
    Scenario, Setup,
};

impl Scenario {
    /// Places this producer's keys by `partitioner`, on every topic that it migrates to as well.
    pub fn with_partitioner(
        mut self,
        producer: &str,
        partitioner: impl Partitioner + 'static,
    ) -> Result<Self, Error> {
        let id = find("producer", producer, self.setup.producers.iter().map(|one| &one.name))?;
        let keyed = |setup: &Setup| matches!(setup.producers[id].route.key, Key::Template(_));
        if !self.setups().any(|(_, setup)| keyed(setup)) {
            return Err(Error::Plugin(format!("producer {producer} has no keys to partition")));
        }
        let partitioner = Some(CustomPartitioner(Arc::new(partitioner)));
        self.edit_setups(|setup| setup.producers[id].route.partitioner = partitioner.clone());
        for step in &mut self.timeline {
            if let Action::Migrate(migration) = &mut step.action
                && migration.producer == id
            {
                migration.to.partitioner = partitioner.clone();
            }
        }
        Ok(self)
    }

    /// Shares this group's partitions by `assignor`, under the group's own rebalance protocol.
    pub fn with_assignor(
        mut self,
        group: &str,
        assignor: impl Assign + 'static,
    ) -> Result<Self, Error> {
        let id = find("group", group, self.setup.groups.iter().map(|one| &one.name))?;
        let assignor = Assignor::Custom(CustomAssignor(Arc::new(assignor)));
        let protocol = match self.setup.groups[id].membership.protocol {
            Protocol::Eager(_) => Protocol::Eager(assignor),
            Protocol::Cooperative(_) => Protocol::Cooperative(assignor),
            Protocol::Consumer(_) => Protocol::Consumer(assignor),
            Protocol::Manual(_) => {
                return Err(Error::Plugin(format!("group {group} is assigned by hand")));
            }
        };
        self.edit_setups(|setup| setup.groups[id].membership.protocol = protocol.clone());
        Ok(self)
    }

    fn edit_setups(&mut self, edit: impl Fn(&mut Setup)) {
        edit(Arc::make_mut(&mut self.setup));
        for step in &mut self.timeline {
            if let Action::Set(setup) = &mut step.action {
                edit(Arc::make_mut(setup));
            }
        }
    }
}

fn find<'a>(
    kind: &str,
    name: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<usize, Error> {
    let names: Vec<&str> = names.map(String::as_str).collect();
    names.iter().position(|known| *known == name).ok_or_else(|| {
        Error::Plugin(format!(
            "there is no {kind} \"{name}\"; the scenario has: {}",
            names.join(", ")
        ))
    })
}
