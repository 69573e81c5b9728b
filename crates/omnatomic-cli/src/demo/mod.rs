//! The demo: one scatter without a plan, and one with.

mod layer;
mod splat;
mod table;

pub(crate) fn run() -> anyhow::Result<()> {
    crate::engine::in_pool(None, || splat::run().and_then(|()| layer::run()))
}
