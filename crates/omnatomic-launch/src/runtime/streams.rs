//! The streams that the launcher has made, and the events that were recorded on them.
//!
//! From ROCm 6.2, looking at an event or waiting for it reads the stream that it was recorded on. If
//! that has been destroyed it reads freed memory, and if it is now being captured the capture is
//! spoilt. So a stream of ours stays until its last event has gone. Another library may destroy or
//! capture its stream at any time, so there the event is recorded on a *relay*: a stream of ours that
//! does nothing but wait for that one.

use super::api::Object;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    InUse,
    /// It waits for its events to go.
    Dropped,
    RelayOf(Object),
}

struct Made {
    role: Role,
    events: usize,
}

#[derive(Default)]
pub(super) struct Streams {
    made: HashMap<Object, Made>,
    /// The stream of each live event, if that is one of ours.
    origins: HashMap<Object, Object>,
}

impl Streams {
    pub(super) fn add(&mut self, stream: Object) {
        let role = Role::InUse;
        self.made.insert(stream, Made { role, events: 0 });
    }

    /// The default stream is neither destroyed nor captured, so it does not count.
    pub(super) fn is_borrowed(&self, stream: Object) -> bool {
        stream != 0 && !self.made.contains_key(&stream)
    }

    /// The relay of a borrowed stream, or else one that no event needs.
    pub(super) fn relay_for(&self, borrowed: Object) -> Option<Object> {
        let mut made = self.made.iter();
        let own = made
            .clone()
            .find(|(_, made)| made.role == Role::RelayOf(borrowed));
        let is_free = |made: &Made| matches!(made.role, Role::RelayOf(_)) && made.events == 0;
        let found = own.or_else(|| made.find(|(_, made)| is_free(made)));
        found.map(|(&relay, _)| relay)
    }

    pub(super) fn make_relay(&mut self, stream: Object, borrowed: Object) {
        self.set_role(stream, Role::RelayOf(borrowed));
    }

    pub(super) fn recorded(&mut self, event: Object, stream: Object) {
        if let Some(made) = self.made.get_mut(&stream) {
            made.events += 1;
            self.origins.insert(event, stream);
        }
    }

    /// Returns the stream, if it can be destroyed at once.
    pub(super) fn drop_stream(&mut self, stream: Object) -> Option<Object> {
        self.set_role(stream, Role::Dropped);
        self.take_if_needless(stream)
    }

    /// Returns its stream, if that can now be destroyed.
    pub(super) fn drop_event(&mut self, event: Object) -> Option<Object> {
        let stream = self.origins.remove(&event)?;
        self.made.get_mut(&stream)?.events -= 1;
        self.take_if_needless(stream)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Object> {
        self.made.keys().copied()
    }

    fn set_role(&mut self, stream: Object, role: Role) {
        self.made.entry(stream).and_modify(|made| made.role = role);
    }

    fn take_if_needless(&mut self, stream: Object) -> Option<Object> {
        let made = self.made.get(&stream)?;
        if made.role != Role::Dropped || made.events > 0 {
            return None;
        }
        self.made.remove(&stream).map(|_| stream)
    }
}
