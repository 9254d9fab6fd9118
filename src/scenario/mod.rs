//! TOML text in, a valid `model::Scenario` out.
