//! All that a chip lacks, built once from what every chip has.

pub(crate) mod extremum;
pub(crate) mod lock;
mod retry;
pub(crate) mod subgroup;
mod subword;
pub(crate) mod sync;
#[cfg(test)]
mod tests;

pub(crate) use retry::retry;
#[cfg(target_arch = "nvptx64")]
pub(crate) use subword::SUBWORD_CODES;
pub(crate) use subword::Subword;
