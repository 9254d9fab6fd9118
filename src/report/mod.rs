//! Results as text, Markdown, JSON, CSV, XML, charts and pages. It formats figures and does no I/O.

pub mod chart;
pub mod checks;
pub mod comparison;
pub mod csv;
pub mod diagnosis;
pub mod document;
pub mod explanation;
pub mod html;
pub mod json;
mod outcomes;
pub mod plan;
pub mod quiz;
pub mod ranking;
pub mod run;
pub mod saved;
pub mod suite;
pub mod sweep;
pub mod tables;
pub mod trace;
