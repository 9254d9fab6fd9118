//! Results in; text, data files and pages out. It formats numbers and derives none.

pub mod chart;
