//! `skewsim explain`.

use skewsim::explain::explain;
use skewsim::report::explanation;

use super::args::ScenarioArgs;
use super::progress::Progress;
use super::{Status, console};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Also run the scenario, and set the simulated figures beside the arithmetic
    #[arg(long)]
    simulate: bool,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn execute(args: &Args) -> anyhow::Result<Status> {
    let scenario = args.scenario.load()?;
    let mut worked = explain(&scenario).map_err(anyhow::Error::msg)?;
    if args.simulate {
        let result = Progress::new(1).run(worked.watching(&scenario))?;
        worked.set_beside(|query| result.measure(query).get());
    }
    if args.json {
        console::print_json(&explanation::json(&worked))?;
    } else {
        let document = explanation::document(&worked);
        console::print(&if args.markdown { document.markdown() } else { document.text() })?;
    }
    Ok(Status::Passed)
}
