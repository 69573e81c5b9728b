//! Which buffers unfinished work uses, so that none is freed early and no two streams race on one.
//!
//! Each stream numbers its work, and notes the last number that used each buffer. Enqueueing costs
//! no more than that. The host learns how far a stream has come when it waits for an event. Work on
//! a buffer that another stream may still be using is held back on the device until that use has ended.
//!
//! A program may never wait here, because it waits through the library that lent it the stream. So
//! when a busy buffer or stream is dropped, the ledger records an event of its own, a *marker*, and
//! looks at the oldest markers whenever it might free something.

use crate::connection::{Connection, DEFAULT_TIMEOUT, poll};
use crate::driver::Handle;
use crate::{Error, Result};
use std::collections::{HashMap, VecDeque};

/// Names a buffer or a stream. Unlike a handle it is never used twice.
pub(crate) type Id = u64;

pub(crate) const OWN_STREAM: Id = 0;

/// The place in a stream after this much work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    stream: Id,
    work: u64,
}

/// Who keeps a piece of work from racing with other streams.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OrderedBy {
    Ledger,
    /// The caller has promised to order it with other such work, so the two may overlap.
    Caller,
}

/// What a piece of work does with a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) buffer: Id,
    pub(crate) only_read: bool,
}

/// The numbers of a stream's last work on one buffer.
#[derive(Clone, Copy, Default)]
struct Use {
    any: u64,
    may_write: u64,
    ordered_by_ledger: u64,
}

#[derive(Default)]
struct Progress {
    /// `None` once the stream has been dropped.
    handle: Option<Handle>,
    /// The handle of another library's stream, which may be lent under many ids.
    lent: Option<Handle>,
    enqueued: u64,
    finished: u64,
    /// The work and the event of its newest marker.
    marker: Option<(u64, Handle)>,
    /// By each buffer that unfinished work uses.
    uses: HashMap<Id, Use>,
    /// How much of its work each other stream already waits for.
    followers: HashMap<Id, u64>,
}

pub(crate) struct Ledger {
    pub(crate) connection: Connection,
    last_id: Id,
    streams: HashMap<Id, Progress>,
    markers: VecDeque<(Point, Handle)>,
    /// Buffers that wait to be freed, with their addresses.
    dropped: Vec<(Id, Handle)>,
}

impl Ledger {
    pub(crate) fn new(connection: Connection, own_stream: Handle) -> Self {
        let own = Progress {
            handle: Some(own_stream),
            ..Progress::default()
        };
        Self {
            connection,
            last_id: OWN_STREAM,
            streams: HashMap::from([(OWN_STREAM, own)]),
            markers: VecDeque::new(),
            dropped: Vec::new(),
        }
    }

    pub(crate) fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn add_stream(&mut self, handle: Handle, borrowed: bool) -> Id {
        let id = self.new_id();
        let progress = Progress {
            handle: Some(handle),
            lent: borrowed.then_some(handle),
            ..Progress::default()
        };
        self.streams.insert(id, progress);
        id
    }

    /// Notes one more piece of work on a stream.
    pub(crate) fn enqueued(&mut self, stream: Id, buffers: &[Access], by: OrderedBy) {
        let progress = self.streams.entry(stream).or_default();
        progress.enqueued += 1;
        for &Access { buffer, only_read } in buffers {
            let last = progress.uses.entry(buffer).or_default();
            last.any = progress.enqueued;
            if !only_read {
                last.may_write = progress.enqueued;
            }
            if by == OrderedBy::Ledger {
                last.ordered_by_ledger = progress.enqueued;
            }
        }
    }

    pub(crate) fn end_of(&self, stream: Id) -> Point {
        let work = self.streams[&stream].enqueued;
        Point { stream, work }
    }

    pub(crate) fn is_busy(&self, stream: Id) -> bool {
        self.streams[&stream].is_busy()
    }

    /// Notes that a stream has passed a point.
    pub(crate) fn reached(&mut self, point: Point) {
        let Some(progress) = self.streams.get_mut(&point.stream) else {
            return;
        };
        progress.finished = progress.finished.max(point.work);
        progress.uses.retain(|_, last| last.any > progress.finished);
        if progress.handle.is_none() && !progress.is_busy() {
            self.streams.remove(&point.stream);
        }
    }

    /// Notes that a stream's further work waits for a point.
    pub(crate) fn follows(&mut self, stream: Id, point: Point) {
        if let Some(leader) = self.streams.get_mut(&point.stream) {
            let awaited = leader.followers.entry(stream).or_default();
            *awaited = point.work.max(*awaited);
        }
    }

    /// Makes a stream wait for the others' work on `buffers`. The host does not wait.
    pub(crate) fn follow_users(
        &mut self,
        stream: Id,
        buffers: &[Access],
        by: OrderedBy,
    ) -> Result<()> {
        if self.leaders(stream, buffers, by).is_empty() {
            return Ok(());
        }
        let handle = self.streams[&stream].handle.expect("the stream is live");
        // A graph cannot wait for work outside it. Whoever launches it has promised the order.
        if self
            .connection
            .call(|backend| Ok(backend.is_capturing(handle)))?
        {
            return Ok(());
        }
        // Or a program that never waits would pile markers up.
        self.retire_markers();
        for leader in self.leaders(stream, buffers, by) {
            if let Some(event) = self.mark(leader)? {
                self.connection
                    .call(|backend| backend.wait_for(handle, event))?;
                self.enqueued(stream, &[], by);
                self.follows(stream, self.end_of(leader));
            }
        }
        Ok(())
    }

    /// The other streams whose unfinished work on `buffers` this one has yet to wait for.
    fn leaders(&self, stream: Id, buffers: &[Access], by: OrderedBy) -> Vec<Id> {
        let lent = self.streams[&stream].lent;
        let leads = |id: Id, other: &Progress| {
            if id == stream || (lent.is_some() && other.lent == lent) {
                return false;
            }
            let awaited = other.followers.get(&stream).copied().unwrap_or(0);
            let mut last = buffers.iter().filter_map(|access| {
                other.uses.get(&access.buffer).map(|last| match by {
                    OrderedBy::Ledger if access.only_read => last.may_write,
                    OrderedBy::Ledger => last.any,
                    OrderedBy::Caller => last.ordered_by_ledger,
                })
            });
            last.any(|work| work > awaited.max(other.finished))
        };
        let leaders = self.streams.iter().filter(|&(&id, other)| leads(id, other));
        leaders.map(|(&id, _)| id).collect()
    }

    pub(crate) fn drop_buffer(&mut self, buffer: Id, address: Handle) {
        for stream in self.users(buffer) {
            // Without a marker the buffer stays until the next wait, which also reports the error.
            let _ = self.mark(stream);
        }
        self.dropped.push((buffer, address));
        self.reclaim();
    }

    pub(crate) fn return_buffer(&mut self, buffer: Id) {
        for progress in self.streams.values_mut() {
            progress.uses.remove(&buffer);
        }
    }

    pub(crate) fn drop_stream(&mut self, stream: Id) {
        if self.is_busy(stream) {
            // Without a marker its buffers stay until the device is closed.
            let _ = self.mark(stream);
        }
        self.streams.entry(stream).or_default().handle = None;
        for leader in self.streams.values_mut() {
            leader.followers.remove(&stream);
        }
        self.reached(Point { stream, work: 0 });
        self.reclaim();
    }

    fn retire_markers(&mut self) {
        while let Some(&(point, event)) = self.markers.front() {
            if self.connection.tidy(|backend| backend.is_done(event)) != Some(Ok(true)) {
                break;
            }
            self.markers.pop_front();
            self.connection.tidy(|backend| backend.destroy_event(event));
            self.reached(point);
        }
    }

    /// Frees the dropped buffers that are known to be idle. It does not wait.
    pub(crate) fn reclaim(&mut self) {
        self.retire_markers();
        self.dropped.retain(|&(buffer, address)| {
            let mut streams = self.streams.values();
            let in_use = streams.any(|progress| progress.uses.contains_key(&buffer));
            if !in_use {
                self.connection.tidy(|backend| backend.free(address));
            }
            in_use
        });
    }

    /// The events to wait for, after which no dropped buffer is in use. They stay the ledger's.
    fn marker_events(&self) -> Vec<Handle> {
        self.markers.iter().map(|&(_, event)| event).collect()
    }

    /// Waits for every marker, and frees what they held.
    pub(crate) fn drain(&mut self) -> Result<()> {
        for event in self.marker_events() {
            let is_done = || self.connection.call(|backend| backend.wait_briefly(event));
            let waited = poll(DEFAULT_TIMEOUT, is_done);
            if let Err(Error::TimedOut(_)) = waited {
                self.connection.abandon();
            }
            waited?;
        }
        self.reclaim();
        Ok(())
    }

    pub(crate) fn holds_memory(&self) -> bool {
        !self.dropped.is_empty()
    }

    fn users(&self, buffer: Id) -> Vec<Id> {
        let streams = self.streams.iter();
        let users = streams.filter(|(_, progress)| progress.uses.contains_key(&buffer));
        users.map(|(&stream, _)| stream).collect()
    }

    /// An event that follows all the work of a busy stream. A stream that is being captured has none.
    fn mark(&mut self, stream: Id) -> Result<Option<Handle>> {
        let point = self.end_of(stream);
        let progress = self.streams.entry(stream).or_default();
        let handle = match (progress.marker, progress.handle) {
            (Some((work, event)), _) if work == point.work => return Ok(Some(event)),
            (_, Some(handle)) => handle,
            (_, None) => return Ok(None),
        };
        let recorded = self
            .connection
            .tidy(|backend| (!backend.is_capturing(handle)).then(|| backend.record(handle)));
        let event = recorded.flatten().transpose()?;
        progress.marker = event.map(|event| (point.work, event));
        self.markers.extend(event.map(|event| (point, event)));
        Ok(event)
    }
}

impl Progress {
    fn is_busy(&self) -> bool {
        self.finished < self.enqueued
    }
}

impl Drop for Ledger {
    /// The back end unloads its kernels next, so their work must end first.
    fn drop(&mut self) {
        if self.is_busy(OWN_STREAM) {
            let _ = self.mark(OWN_STREAM);
        }
        // If it fails the device is lost, and runs nothing more.
        let _ = self.drain();
        let events = self.marker_events();
        self.connection.tidy(|backend| {
            for event in events {
                backend.destroy_event(event);
            }
            for &(_, address) in &self.dropped {
                backend.free(address);
            }
        });
    }
}
