//! The demo: one scatter without a plan, and one with.

mod layer;
mod splat;
mod table;

pub(crate) fn run() -> anyhow::Result<()> {
    crate::pool::run(None, || splat::run().and_then(|()| layer::run()))
}
