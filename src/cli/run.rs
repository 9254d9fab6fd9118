//! `skewsim run`.

use std::path::{Path, PathBuf};

use skewsim::RunResult;
use skewsim::report::chart::{Chart, run_charts};
use skewsim::report::document::Block;
use skewsim::report::{self, csv, html, json};

use super::args::ScenarioArgs;
use super::charts::{self, ChartArgs};
use super::progress::Progress;
use super::{Status, console, files};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Write charts and data here [default: output/<file stem>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as JSON, and write files only with --out
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown, and write files only with --out
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    charts: ChartArgs,
}

pub fn execute(args: &Args) -> anyhow::Result<Status> {
    args.charts.check(args.out.is_some() || !(args.json || args.markdown))?;
    let scenario = args.scenario.load()?;
    let result = Progress::new(1).run(scenario)?;
    let command = args.scenario.command("run");
    let mut folder = args.out.clone();
    // The result is shown first, so that a folder that cannot be written does not cost the run.
    if args.json {
        console::print_json(&json::result(&result))?;
    } else if args.markdown {
        console::print(&markdown(&result, &[], &command))?;
    } else {
        console::print(&report::run::document(&result, &[]).text())?;
        folder.get_or_insert_with(|| args.scenario.source().output_folder());
    }
    if let Some(folder) = folder {
        write_files(&folder, &result, &command, &args.charts)?;
    }
    Ok(Status::of(result.passed()))
}

fn write_files(
    folder: &Path,
    result: &RunResult,
    command: &str,
    formats: &ChartArgs,
) -> anyhow::Result<()> {
    let charts: Vec<_> = run_charts(result).iter().map(Chart::draw).collect();
    let mut contents = vec![
        ("report.html".into(), html::run_page(result, &charts, command).into_bytes()),
        ("report.md".into(), markdown(result, &charts::images(&charts), command).into_bytes()),
        ("summary.json".into(), format!("{:#}\n", json::result(result)).into_bytes()),
    ];
    contents.extend(csv::files(result));
    contents.extend(formats.files(&charts));
    files::write_folder(folder, "run", &contents)?;
    console::tell_written(folder, &contents);
    Ok(())
}

fn markdown(result: &RunResult, images: &[(String, String)], command: &str) -> String {
    let mut document = report::run::document(result, images);
    document.push(Block::Heading("To repeat this run".into()));
    document.push(Block::Command(command.into()));
    document.markdown()
}
