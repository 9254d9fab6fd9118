//! `skewsim sweep`.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use skewsim::report::chart::{Chart, sweep_charts};
use skewsim::report::sweep as report;
use skewsim::search::{self, Grid, Shard, Sweep};
use skewsim::units::format::counted;

use super::args::ScenarioArgs;
use super::charts::{self, ChartArgs};
use super::form::FormArgs;
use super::progress::Progress;
use super::{Status, console, files};

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required_unless_present("merge")))]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Values to run: a,b,c or 1..48 or 4..48:4; repeat it for a grid
    #[arg(long, value_name = "PATH=VALUES", required_unless_present = "merge")]
    vary: Vec<String>,
    /// Run each setting with this many seeds, counting up from the scenario's own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    seeds: u32,
    /// Run only part K of N, and write it as sweep-K-of-N.json
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Run nothing, and join these shards' files into the whole result
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["file", "example", "set", "seed", "vary", "seeds", "shard"])]
    merge: Vec<PathBuf>,
    /// Write the table, data and charts here [default: output/<file stem>, or output/sweep for --merge]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    charts: ChartArgs,
    #[command(flatten)]
    form: FormArgs,
}

pub fn execute(args: &Args) -> anyhow::Result<Status> {
    let writes_files = args.out.is_some() || args.form.is_text();
    args.charts.check(writes_files)?;
    let (sweep, usual_folder) = if args.merge.is_empty() {
        let grid = Grid::parse(&args.vary)?;
        let (scenario, progress) = (args.scenario.load()?, Progress::of_shares());
        let watch = |share| progress.add(share);
        let sweep = search::sweep(&scenario, grid, args.seeds as usize, args.shard, &watch)?;
        (sweep, args.scenario.source().output_folder())
    } else {
        let shards =
            args.merge.iter().map(|path| Ok((path.display().to_string(), read_shard(path)?)));
        (Sweep::merge(shards.collect::<anyhow::Result<_>>()?)?, Path::new("output").join("sweep"))
    };

    args.form.print(|| report::document(&sweep, &[]), || report::json(&sweep))?;
    if writes_files {
        write_files(args.out.as_ref().unwrap_or(&usual_folder), &args.charts, &sweep)?;
    }
    let errors: Vec<&String> = sweep.runs.iter().filter_map(|run| run.error.as_ref()).collect();
    if let Some(first) = errors.first() {
        bail!(
            "{} could not be finished; in the first, {first}",
            counted(errors.len() as u64, "run")
        );
    }
    // A shard is part of an answer, so the verdict waits for the merge.
    Ok(Status::of(sweep.shard.is_some() || sweep.passed()))
}

fn write_files(folder: &Path, chart_args: &ChartArgs, sweep: &Sweep) -> anyhow::Result<()> {
    let json = format!("{:#}\n", report::json(sweep)).into_bytes();
    if let Some(Shard { number, count }) = sweep.shard {
        // With no list of files, so that shards can share a folder or be copied into one.
        let contents = [(format!("sweep-{number}-of-{count}.json"), json)];
        files::write_file(&folder.join(&contents[0].0), &contents[0].1)?;
        console::tell_written(folder, &contents);
        return Ok(());
    }
    let charts: Vec<_> = sweep_charts(sweep).iter().map(Chart::draw).collect();
    let mut contents = vec![
        (
            "sweep.md".into(),
            report::document(sweep, &charts::images(&charts)).markdown().into_bytes(),
        ),
        ("sweep.csv".into(), report::csv(sweep)),
        ("sweep.json".into(), json),
    ];
    contents.extend(chart_args.files(&charts));
    files::write_folder(folder, "sweep", &contents)?;
    console::tell_written(folder, &contents);
    Ok(())
}

fn read_shard(path: &Path) -> anyhow::Result<Sweep> {
    let sweep =
        files::read_saved(path).and_then(|text| report::parse(&text).map_err(anyhow::Error::msg));
    sweep.with_context(|| format!("cannot read the shard {}", path.display()))
}
