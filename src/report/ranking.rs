//! The standard remedies in rank order.

use serde_json::{Map, Value, json};

use super::document::{Align, Block, Document, Table};
use super::plan::{Replay, settings, the_limit};
use super::{comparison, json};
use crate::metrics::Column;
use crate::search::{Ranking, Remedy};
use crate::units::format;

const REMEDY_FIGURES: [Column; 7] = [
    Column::PeakLag,
    Column::DrainTime,
    Column::LatencyP99,
    Column::OrderViolations,
    Column::Lost,
    Column::Shed,
    Column::ConsumersUsed,
];

pub fn document(title: &str, ranking: &Ranking, replay: Replay) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    let best = ranking.best();
    document.push(Block::Lead(match best {
        None => NO_REMEDY.into(),
        Some(best) if best.settings.is_empty() => "It needs no remedy.".into(),
        Some(best) => format!("Best: {}.", best.figures.label),
    }));
    let catch = best.map(|best| best.catch.to_owned()).filter(|catch| !catch.is_empty());
    let limit = ranking.limit.iter().map(|limit| format!("As it is, {}.", limit.text));
    document.push(Block::List(catch.into_iter().chain(limit).collect()));

    let columns = [("", Align::Right), ("Remedy", Align::Left), ("Outcome", Align::Left)];
    let figures = REMEDY_FIGURES.map(|column| (column.heading(), Align::Right));
    let mut table = Table::new(columns.into_iter().chain(figures));
    for (rank, remedy) in (1..).zip(&ranking.remedies) {
        let mut row = vec![format::count(rank), remedy.figures.label.clone(), outcome(remedy)];
        row.extend(REMEDY_FIGURES.map(|column| comparison::figure(&remedy.figures, column)));
        table.rows.push(row);
    }
    table.drop_if_blank(Column::Lost.heading());
    document.section("Each remedy, in place from the start", table);

    let working = (1..)
        .zip(&ranking.remedies)
        .filter(|(_, remedy)| remedy.works() && !remedy.settings.is_empty());
    for (rank, remedy) in working.take(3) {
        document.push(Block::Heading(format!("{rank}. {}", remedy.figures.label)));
        document.push(Block::List(vec![remedy.catch.into()]));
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

pub fn json(ranking: &Ranking) -> Value {
    let remedy = |remedy: &Remedy| {
        let figures = Column::ALL
            .map(|column| (column.name().into(), json::measurement(remedy.figures.figure(column))));
        json!({
            "name": remedy.figures.label,
            "set": settings(&remedy.settings),
            "works": remedy.works(),
            "keeps_up": remedy.keeps_up,
            "failed_checks": comparison::failed_checks(&remedy.figures),
            "figures": Map::from_iter(figures),
            "catch": remedy.catch,
        })
    };
    let reason = [NO_REMEDY.into()].into_iter().chain(ranking.limit.iter().map(the_limit));
    let untried = ranking.untried.iter().map(|(name, why)| json!({ "name": name, "reason": why }));
    json::envelope(json!({
        "best": ranking.best().map(|best| settings(&best.settings)),
        "reason": ranking.best().is_none().then(|| reason.collect::<Vec<_>>().join(" ")),
        "limit": ranking.limit,
        "goals": ranking.goals,
        "remedies": ranking.remedies.iter().map(remedy).collect::<Value>(),
        "untried": untried.collect::<Value>(),
    }))
}

fn outcome(remedy: &Remedy) -> String {
    match comparison::failed_checks(&remedy.figures) {
        _ if !remedy.keeps_up => "stays behind".into(),
        failed if failed.is_empty() => {
            let harms = [
                (Column::Lost, "loses"),
                (Column::OrderViolations, "reorders"),
                (Column::Shed, "sheds"),
            ];
            let harm =
                harms.iter().find(|(column, _)| remedy.figures.figure(*column).get() > Some(0.0));
            let works = if remedy.figures.figure(Column::DrainTime).get().is_some() {
                "keeps up"
            } else {
                "catches up"
            };
            harm.map_or(works.into(), |(_, verb)| format!("{works}, but {verb}"))
        }
        failed => format!("fails {}", failed.join(", ")),
    }
}
