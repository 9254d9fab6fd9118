//! The chart files of any command that draws.

use rayon::prelude::*;
use skewsim::report::chart::Drawing;

#[derive(clap::Args)]
pub struct ChartArgs {
    /// Write each chart as PNG too, beside its SVG
    #[arg(long)]
    png: bool,
}

impl ChartArgs {
    /// Each chart's files, as (name, content).
    pub fn files(&self, charts: &[Drawing]) -> Vec<(String, Vec<u8>)> {
        let files = charts.par_iter().flat_map_iter(|chart| {
            let png = self.png.then(|| (format!("{}.png", chart.name), chart.png()));
            [(svg_name(chart), chart.svg().into_bytes())].into_iter().chain(png)
        });
        files.collect()
    }

    /// Refuses `--png` where the command is to write no files.
    pub fn check(&self, writes_files: bool) -> anyhow::Result<()> {
        anyhow::ensure!(writes_files || !self.png, "--png has nowhere to write; add --out DIR");
        Ok(())
    }
}

/// Each chart's (file, description), for Markdown in the same folder.
pub fn images(charts: &[Drawing]) -> Vec<(String, String)> {
    charts.iter().map(|chart| (svg_name(chart), chart.title.clone())).collect()
}

fn svg_name(chart: &Drawing) -> String {
    format!("{}.svg", chart.name)
}
