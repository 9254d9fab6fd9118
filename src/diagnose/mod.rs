//! Real monitoring output in; a diagnosis and a scenario out.
