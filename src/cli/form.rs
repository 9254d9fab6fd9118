//! The form in which a command prints its report.

use serde_json::Value;
use skewsim::report::document::Document;

use super::console;

#[derive(clap::Args)]
pub struct FormArgs {
    /// Print JSON, and write files only with --out
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, and write files only with --out
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
}

impl FormArgs {
    /// Whether the report is for a person at the terminal, who also gets files unasked.
    pub fn is_text(&self) -> bool {
        !(self.json || self.markdown)
    }

    /// Builds only the form that is printed.
    pub fn print(
        &self,
        document: impl FnOnce() -> Document,
        json: impl FnOnce() -> Value,
    ) -> anyhow::Result<()> {
        match (self.json, self.markdown) {
            (true, _) => console::print_json(&json()),
            (_, true) => console::print(&document().markdown()),
            _ => console::print(&document().text()),
        }
    }
}
