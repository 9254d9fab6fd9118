//! Files and overrides to one self-contained tree.

mod csv_file;
mod extends;
mod inline;
mod layer;
mod merge;
mod overrides;
mod path;
mod print;

pub use extends::{no_such_built_in, open_built_in, outline, read};
pub use inline::inline_files;
pub use merge::{merge, naming};
pub use overrides::{Overrides, apply_overrides};
pub use path::{parse_path, split_assignment};
pub use print::{key_text, to_toml};
