//! Remedies for several groups at once. Curing one stage of a chain only moves the backlog to the
//! next, so each remedy sizes every stage that is above the target, and every other group that is
//! overloaded.

use indexmap::{IndexMap, IndexSet};

use super::SIZES_TRIED;
use super::catalogue::{self, Recipe, Rung, recipe};
use super::trouble::Trouble;
use crate::explain::{Explanation, explain, stage_loads};
use crate::model::{GroupId, Outcome, Scenario};
use crate::search::{Setting, varied};

/// `troubled` holds the groups that a run has shown to need a remedy.
pub fn recipes(
    scenario: &Scenario,
    explanation: &Explanation,
    troubled: &[GroupId],
) -> Result<Vec<Recipe>, String> {
    let mut recipes = for_groups(scenario, explanation, troubled)?;
    let mut more = beside_shared_limit(scenario, explanation, troubled)?;
    // One limit that is enough alone may have a row already.
    let known = || recipes.iter().flat_map(|it| &it.rungs);
    more.retain(|it| it.rungs.iter().all(|new| known().all(|old| old.settings != new.settings)));
    recipes.extend(more);
    Ok(recipes)
}

/// Where a downstream or a broker is too small and so are the groups, neither remedy helps alone.
fn beside_shared_limit(
    scenario: &Scenario,
    explanation: &Explanation,
    troubled: &[GroupId],
) -> Result<Vec<Recipe>, String> {
    if explanation.shared_load <= 1.0 {
        return Ok(Vec::new());
    }
    let Some(shared) = shared_limits(scenario, explanation)? else { return Ok(Vec::new()) };
    let relieved = varied(scenario, &shared.rungs[0].settings).map_err(|it| it.to_string())?;
    let then = explain(&relieved).map_err(|it| it.0)?;
    if then.outcome < Outcome::FallingBehind {
        return Ok(vec![shared]);
    }
    // A group whose trouble the arithmetic can see may have been cured.
    let loads = stage_loads(&relieved);
    let troubled = Vec::from_iter(troubled.iter().copied().filter(|&id| loads[id].is_none()));
    let own = for_groups(&relieved, &then, &troubled)?.into_iter().skip(1);
    let own =
        own.filter(|it| !(it.rungs.is_empty() || it.is_of_shared_limit || it.changes_delivery));
    // All of them need the larger limit, so only the rest of each tells them apart.
    let both = |own: Recipe| Recipe {
        is_wishful: own.is_wishful,
        ..together(&[&shared, &own], usize::MAX)
    };
    Ok(own.map(both).collect())
}

/// The smallest sizes at which every downstream and broker is within the target, as one remedy.
fn shared_limits(scenario: &Scenario, explanation: &Explanation) -> Result<Option<Recipe>, String> {
    let mut limits = IndexMap::new();
    for id in 0..scenario.setup.groups.len() {
        let all =
            catalogue::recipes(scenario, &Trouble::by_arithmetic(scenario, explanation, Some(id)))?;
        let shared = all.into_iter().filter(|it| it.is_of_shared_limit && !it.rungs.is_empty());
        limits.extend(shared.map(|it| (it.rungs[0].label.clone(), it)));
    }
    let mut parts = Vec::new();
    for (label, limit) in &limits {
        // Each is sized while the others are at their largest.
        let others = limits.iter().filter(|it| it.0 != label).filter_map(|it| it.1.rungs.last());
        let others = Vec::from_iter(others.flat_map(|it| it.settings.clone()));
        let is_enough = |own: &[Setting]| {
            let settings = [&others, own].concat();
            let then = varied(scenario, &settings).ok().and_then(|it| explain(&it).ok());
            then.is_some_and(|it| !is_short(scenario, Some(it.shared_load)))
        };
        if !is_enough(&[]) {
            let Some(rung) = limit.rungs.iter().find(|it| is_enough(&it.settings)) else {
                return Ok(None);
            };
            parts.push(Recipe { rungs: vec![rung.clone()], ..limit.clone() });
        }
    }
    Ok(Some(together(&Vec::from_iter(&parts), 1)).filter(|it| !it.rungs.is_empty()))
}

fn is_short(scenario: &Scenario, load: Option<f64>) -> bool {
    load > Some(scenario.target_utilisation * (1.0 + 1e-6))
}

fn for_groups(
    scenario: &Scenario,
    explanation: &Explanation,
    troubled: &[GroupId],
) -> Result<Vec<Recipe>, String> {
    let (chain, loads) = (&scenario.setup.chain, stage_loads(scenario));
    let recipes_for =
        |group| catalogue::recipes(scenario, &Trouble::by_arithmetic(scenario, explanation, group));
    let stages = chain.stages();
    let needs_help = |id: &GroupId| match stages.contains(id) {
        true => is_short(scenario, loads[*id]),
        false => loads[*id] > Some(1.0) || troubled.contains(id),
    };
    let short: Vec<_> = chain.in_order().into_iter().filter(needs_help).collect();
    if short.len() < 2 {
        return recipes_for(short.first().copied());
    }

    // For each stage and kind of remedy, the sizes from the first that is enough for that stage.
    let enough = |id: GroupId| -> Result<Vec<Recipe>, String> {
        let is_too_small = |rung: &Rung| {
            varied(scenario, &rung.settings)
                .ok()
                .is_none_or(|it| is_short(scenario, stage_loads(&it)[id]))
        };
        let mut kinds = recipes_for(Some(id))?;
        // The first changes nothing, and groups that share a topic cannot each move it elsewhere.
        kinds.remove(0);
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
            let whole = together(&parts, SIZES_TRIED);
            let is_new = |first: &Rung| recipes.iter().all(|it| it.rungs[0].label != first.label);
            if whole.rungs.first().is_some_and(is_new) {
                recipes.push(whole);
            }
        }
    }
    Ok(recipes)
}

/// Several remedies as one, in at most so many sizes that rise together.
fn together(parts: &[&Recipe], most_sizes: usize) -> Recipe {
    let rung = |size: usize| {
        let rungs = || parts.iter().map(|part| &part.rungs[size.min(part.rungs.len() - 1)]);
        let labels = IndexSet::<_>::from_iter(rungs().map(|rung| rung.label.as_str()));
        let settings = largest(rungs().flat_map(|rung| &rung.settings))?;
        Some(Rung { label: Vec::from_iter(labels).join("; "), settings })
    };
    let sizes = parts.iter().map(|part| part.rungs.len()).max().unwrap_or(0).min(most_sizes);
    let catches = IndexSet::<_>::from_iter(parts.iter().map(|part| part.catch.as_str()));
    Recipe {
        assumption: parts.iter().find_map(|part| part.assumption.clone()),
        is_sized_by_runs: parts.iter().any(|part| part.is_sized_by_runs),
        is_of_shared_limit: parts.iter().any(|part| part.is_of_shared_limit),
        is_wishful: parts.iter().any(|part| part.is_wishful),
        ..recipe((0..sizes).filter_map(rung).collect(), &Vec::from_iter(catches).join(" "))
    }
}

/// Groups can share a topic or a downstream, which then gets the most that any of them needs. `None`
/// if they ask for different things that have no size.
fn largest<'a>(settings: impl Iterator<Item = &'a Setting>) -> Option<Vec<Setting>> {
    let (mut all, size) = (IndexMap::new(), |it: &Setting| it.value.parse::<f64>().ok());
    for setting in settings {
        let known = all.entry(&setting.path).or_insert(setting);
        if setting != *known && size(setting)? > size(known)? {
            *known = setting;
        }
    }
    Some(all.into_values().cloned().collect())
}
