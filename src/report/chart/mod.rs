//! Charts. A [`Chart`] says what to show; `layout` places it; `paint` draws it with plotters.

mod colour;
mod description;
mod font;
mod layout;
mod paint;

pub use colour::Colour;
pub use description::*;
pub use layout::{Drawing, HoverRow, HoverZone};
