//! The standard remedies in rank order.

use serde_json::{Map, Value, json};

use super::document::{Align, Block, Document, Table};
use super::plan::{Replay, settings, the_limit};
use super::{comparison, json, outcomes};
use crate::metrics::Column;
use crate::model::Outcome;
use crate::search::{Ranking, Remedy};
use crate::units::format;

const REMEDY_FIGURES: [Column; 8] = [
    Column::PeakLag,
    Column::DrainTime,
    Column::LatencyP99,
    Column::OrderViolations,
    Column::Lost,
    Column::Shed,
    Column::ConsumersUsed,
    Column::Cost,
];

pub fn document(title: &str, ranking: &Ranking, replay: Replay) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    document.push(Block::Lead(headline(ranking)));
    document.push(Block::List(remarks(ranking)));

    let columns = [("", Align::Right), ("Remedy", Align::Left), ("Outcome", Align::Left)];
    let figures = REMEDY_FIGURES.map(|column| (column.heading(), Align::Right));
    let mut table = Table::new(columns.into_iter().chain(figures));
    for (rank, remedy) in (1..).zip(&ranking.remedies) {
        let mut row = vec![format::count(rank), remedy.figures.label.clone(), outcome(remedy)];
        row.extend(REMEDY_FIGURES.map(|column| comparison::figure(&remedy.figures, column)));
        table.rows.push(row);
    }
    table.drop_if_blank(Column::Lost.heading());
    table.drop_column(Column::Cost.heading(), |_, _| !ranking.is_about_pods);
    document.section("Each remedy, in place from the start", table);

    if ranking.remedies.iter().any(|remedy| remedy.is_wishful && remedy.is_better) {
        let note =
            "Among remedies with one outcome, those that need faster code or hardware come last.";
        document.push(Block::List(vec![note.into()]));
    }

    if ranking.remedies.iter().any(|remedy| remedy.changes_delivery && remedy.is_better) {
        let note = "A share group, Pulsar and RocketMQ come after the remedies that keep the consumer group.";
        document.push(Block::List(vec![note.into()]));
    }

    let largest = Vec::from_iter(ranking.remedies.iter().filter_map(|it| it.fails_up_to.clone()));
    if !largest.is_empty() {
        let heading =
            Block::Heading("The furthest sizes worked out or run, which do not work either".into());
        document.blocks.extend([heading, Block::List(largest)]);
    }

    let breakages = ranking.remedies.iter().filter_map(|remedy| remedy.breakage.as_ref());
    let breakages: Vec<_> = breakages.map(|it| it.words.clone()).collect();
    if !breakages.is_empty() {
        let heading = Block::Heading("What each column would do to order, as the key".into());
        document.blocks.extend([heading, Block::List(breakages)]);
    }

    let working =
        (1..).zip(&ranking.remedies).filter(|(_, remedy)| remedy.works() && remedy.is_better);
    for (rank, remedy) in working.take(3) {
        document.push(Block::Heading(format!("{rank}. {}", remedy.figures.label)));
        let assumption = remedy.assumption.clone().filter(|_| rank > 1);
        document.push(Block::List([remedy.catch.clone()].into_iter().chain(assumption).collect()));
        document.push(Block::Command(replay(&remedy.settings)));
    }
    let untried: Vec<_> =
        ranking.untried.iter().map(|(name, why)| format!("{name}: {why}.")).collect();
    if !untried.is_empty() {
        document.blocks.extend([Block::Heading("Not tried".into()), Block::List(untried)]);
    }
    document
}

const NO_REMEDY: &str = "No standard remedy keeps up and passes the checks.";

fn headline(ranking: &Ranking) -> String {
    match ranking.best() {
        None => NO_REMEDY.into(),
        Some(best) if !best.changes_nothing() => {
            format!("Best: {}. Its outcome: {}.", best.figures.label, outcomes::cell(&best.figures))
        }
        Some(best) if best.outcome == Outcome::KeepsUp && best.figures.worst_harm().is_none() => {
            "Change nothing: it keeps up.".into()
        }
        Some(_) => "Change nothing: no standard remedy does clearly better.".into(),
    }
}

/// What the answer rests on, and how the scenario fares as it is.
fn remarks(ranking: &Ranking) -> Vec<String> {
    let mut remarks = Vec::from_iter(ranking.best().and_then(|best| best.assumption.clone()));
    let Some(as_it_is) = ranking.as_it_is() else { return remarks };
    remarks.push(format!("As it is: {}", as_it_is.headline));
    remarks.extend(ranking.stages.clone());
    if as_it_is.outcome != Outcome::KeepsUp {
        remarks.extend(ranking.limit.iter().map(the_limit));
    } else if as_it_is.load > Some(1.05 * ranking.target_utilisation) {
        let target = format::percent(ranking.target_utilisation);
        remarks.push(format!(
            "That is above the target of {target}. The remedies below are sized for it."
        ));
    }
    remarks
}

pub fn json(ranking: &Ranking) -> Value {
    let remedy = |remedy: &Remedy| {
        let figures = Column::ALL
            .map(|column| (column.name().into(), json::measurement(remedy.figures.figure(column))));
        json!({
            "name": remedy.figures.label,
            "set": settings(&remedy.settings),
            "works": remedy.works(),
            "fails_up_to": remedy.fails_up_to,
            "outcome": remedy.outcome,
            "keeps_up": remedy.copes(),
            "failed_checks": comparison::failed_checks(&remedy.figures),
            "figures": Map::from_iter(figures),
            "catch": remedy.catch,
            "assumption": remedy.assumption,
            "order": remedy.breakage.as_ref().map(|it| json!({ "breaks": it.matters, "text": it.words })),
        })
    };
    let reason = [NO_REMEDY.into()].into_iter().chain(ranking.limit.iter().map(the_limit));
    let untried = ranking.untried.iter().map(|(name, why)| json!({ "name": name, "reason": why }));
    json::envelope(json!({
        "headline": headline(ranking),
        "best": ranking.best().map(|best| settings(&best.settings)),
        "reason": ranking.best().is_none().then(|| reason.collect::<Vec<_>>().join(" ")),
        "limit": ranking.limit,
        "goals": ranking.goals,
        "remedies": ranking.remedies.iter().map(remedy).collect::<Value>(),
        "untried": untried.collect::<Value>(),
    }))
}

fn outcome(remedy: &Remedy) -> String {
    let (mut words, failed) =
        (outcomes::cell(&remedy.figures), comparison::failed_checks(&remedy.figures));
    if remedy.gives_up_order && remedy.copes() && remedy.figures.worst_harm().is_none() {
        words += ", but can reorder";
    }
    if !failed.is_empty() && remedy.copes() {
        words += &format!("; fails {}", failed.join(", "));
    }
    if remedy.fails_up_to.is_some() {
        words += "; no size tried works";
    }
    words
}
