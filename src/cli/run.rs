//! `skewsim run`.

use std::path::{Path, PathBuf};

use skewsim::RunResult;
use skewsim::report::chart::{Chart, run_charts};
use skewsim::report::document::{Block, Document};
use skewsim::report::{self, csv, html, json};

use super::args::ScenarioArgs;
use super::charts::{self, ChartArgs};
use super::form::FormArgs;
use super::progress::Progress;
use super::{Status, console, files};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Write charts and data here [default: output/<file stem>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    form: FormArgs,
    #[command(flatten)]
    charts: ChartArgs,
}

pub fn execute(args: &Args) -> anyhow::Result<Status> {
    let writes_files = args.out.is_some() || args.form.is_text();
    args.charts.check(writes_files)?;
    let scenario = args.scenario.load()?;
    let result = Progress::new(1).run(scenario)?;
    let command = args.scenario.command("run");
    let document = || match args.form.markdown {
        true => repeatable(&result, &[], &command),
        false => report::run::document(&result, &[]),
    };
    // The result is shown first, so that a folder that cannot be written does not cost the run.
    args.form.print(document, || json::result(&result))?;
    if writes_files {
        let folder = args.out.clone().unwrap_or_else(|| args.scenario.source().output_folder());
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
    let markdown = repeatable(result, &charts::images(&charts), command).markdown();
    let mut contents = vec![
        ("report.html".into(), html::run_page(result, &charts, command).into_bytes()),
        ("report.md".into(), markdown.into_bytes()),
        ("summary.json".into(), format!("{:#}\n", json::result(result)).into_bytes()),
    ];
    contents.extend(csv::files(result));
    contents.extend(formats.files(&charts));
    files::write_folder(folder, "run", &contents)?;
    console::tell_written(folder, &contents);
    Ok(())
}

/// The report with the command that repeats it, for a reader who did not type that.
fn repeatable(result: &RunResult, images: &[(String, String)], command: &str) -> Document {
    let mut document = report::run::document(result, images);
    document.push(Block::Heading("To repeat this run".into()));
    document.push(Block::Command(command.into()));
    document
}
