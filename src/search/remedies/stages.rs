//! Remedies for several groups at once. Curing one stage of a chain only moves the backlog to the
//! next, so each remedy sizes every stage that is above the target, and every other group that is
//! overloaded.

use indexmap::{IndexMap, IndexSet};

use super::SIZES_TRIED;
use super::catalogue::{self, Recipe, Rung, recipe};
use super::trouble::Trouble;
use crate::explain::{Explanation, stage_loads};
use crate::model::{GroupId, Scenario};
use crate::search::{Setting, varied};

pub fn recipes(scenario: &Scenario, explanation: &Explanation) -> Result<Vec<Recipe>, String> {
    let (chain, loads) = (&scenario.setup.chain, stage_loads(scenario));
    let recipes_for = |group: Option<GroupId>| {
        let trouble = Trouble::by_arithmetic(scenario, explanation, group);
        catalogue::recipes(scenario, &trouble, group.is_some() || !chain.is_empty())
    };
    let is_short = |load: Option<f64>| load > Some(scenario.target_utilisation * (1.0 + 1e-6));
    let stages = chain.stages();
    let needs_help = |&id: &GroupId| {
        if stages.contains(&id) { is_short(loads[id]) } else { loads[id] > Some(1.0) }
    };
    let short: Vec<_> = chain.in_order().into_iter().filter(needs_help).collect();
    if short.len() < 2 {
        return recipes_for(short.first().copied().filter(|_| !chain.is_empty()));
    }

    // For each stage and kind of remedy, the sizes from the first that is enough for that stage.
    let enough = |id: GroupId| -> Result<Vec<Recipe>, String> {
        let is_too_small = |rung: &Rung| {
            varied(scenario, &rung.settings).ok().is_none_or(|it| is_short(stage_loads(&it)[id]))
        };
        let mut kinds = recipes_for(Some(id))?;
        // Groups that share a topic cannot each move it to a system of their own.
        kinds.retain(|kind| !kind.changes_delivery);
        for Recipe { rungs, .. } in &mut kinds {
            rungs.drain(..rungs.iter().take_while(|rung| is_too_small(rung)).count());
        }
        Ok(kinds)
    };
    let stages = short.into_iter().map(enough).collect::<Result<Vec<_>, _>>()?;
    let as_it_is = Rung { label: "As it is".into(), settings: Vec::new() };
    let mut recipes = vec![recipe(vec![as_it_is], "")];
    for kind in 0..stages.iter().map(Vec::len).min().unwrap_or(0) {
        // A stage that this kind cannot help gets the easiest one that can.
        let helps = |it: &&Recipe| !it.rungs.is_empty();
        let parts = stages.iter().filter_map(|all| [&all[kind]].into_iter().chain(all).find(helps));
        let parts: Vec<_> = parts.collect();
        if stages.iter().any(|all| helps(&&all[kind])) {
            let whole = together(&parts);
            if recipes.iter().all(|known| known.rungs[0].label != whole.rungs[0].label) {
                recipes.push(whole);
            }
        }
    }
    Ok(recipes)
}

/// One remedy for each stage, in sizes that rise together.
fn together(parts: &[&Recipe]) -> Recipe {
    let rung = |size: usize| {
        let rungs = || parts.iter().map(|part| &part.rungs[size.min(part.rungs.len() - 1)]);
        Rung {
            label: Vec::from_iter(rungs().map(|rung| rung.label.as_str())).join("; "),
            settings: largest(rungs().flat_map(|rung| &rung.settings)),
        }
    };
    let sizes = parts.iter().map(|part| part.rungs.len()).max().unwrap_or(0).min(SIZES_TRIED);
    let catches = IndexSet::<_>::from_iter(parts.iter().map(|part| part.catch.as_str()));
    Recipe {
        assumption: parts.iter().find_map(|part| part.assumption.clone()),
        is_sized_by_runs: parts.iter().any(|part| part.is_sized_by_runs),
        is_of_shared_limit: parts.iter().any(|part| part.is_of_shared_limit),
        is_wishful: parts.iter().any(|part| part.is_wishful),
        ..recipe((0..sizes).map(rung).collect(), &Vec::from_iter(catches).join(" "))
    }
}

/// Groups can share a topic or a downstream, which then gets the most that any of them needs.
fn largest<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<Setting> {
    let (mut all, size) = (IndexMap::new(), |it: &Setting| it.value.parse::<f64>().ok());
    for setting in settings {
        let known = all.entry(&setting.path).or_insert(setting);
        if size(setting) > size(known) {
            *known = setting;
        }
    }
    all.into_values().cloned().collect()
}
