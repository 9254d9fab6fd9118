//! Charts. A [`Chart`] says what to show; `layout` places it; `paint` draws it with plotters.

mod colour;
mod comparison;
mod description;
mod font;
mod layout;
mod paint;
mod run;
mod sweep;

pub use colour::Colour;
pub use comparison::comparison_charts;
pub use description::*;
pub use layout::{Drawing, HoverRow, HoverZone};
pub use run::run_charts;
pub use sweep::sweep_charts;
