//! Streams whose work is put off for as long as a driver may put it off.
//!
//! Nothing runs until the host waits, and then only what that wait depends on. So a caller that reads
//! or frees too early always meets the consequence, which on a card it would only now and then.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::handle::Handle;
use crate::refusal::{Fault, Refusal, Result, require};

/// The stream that every context has.
const DEFAULT: Handle = 0;

/// What a stream asks of the device. The host's addresses are used only when it runs.
#[derive(Clone)]
pub(crate) enum Work {
    Fill {
        to: u64,
        words: usize,
        word: u32,
    },
    Copy {
        from: u64,
        to: u64,
        bytes: usize,
    },
    FromHost {
        from: usize,
        to: u64,
        bytes: usize,
    },
    ToHost {
        from: u64,
        to: usize,
        bytes: usize,
    },
    Launch {
        function: Handle,
        grid: [u32; 3],
        threads: u32,
        dynamic_shared_bytes: u32,
        arguments: Vec<Vec<u8>>,
    },
}

impl Work {
    fn involves_the_host(&self) -> bool {
        matches!(self, Self::FromHost { .. } | Self::ToHost { .. })
    }
}

/// A point in a stream: what an event records.
#[derive(Clone)]
pub(crate) struct Mark {
    pub stream: Handle,
    passed: Arc<OnceLock<Instant>>,
}

impl Mark {
    /// When the stream passed it, if it has.
    pub(crate) fn time(&self) -> Option<Instant> {
        self.passed.get().copied()
    }
}

enum Step {
    Do(Work),
    Pass(Mark),
    WaitFor(Mark),
}

#[derive(Default)]
struct Stream {
    steps: VecDeque<Step>,
    /// While this is there, work goes into it and not to the device.
    capture: Option<Vec<Work>>,
    /// Its handle is dead, but its steps remain.
    destroyed: bool,
}

pub(crate) struct Streams(HashMap<Handle, Stream>);

impl Streams {
    pub(crate) fn new() -> Self {
        Self(HashMap::from([(DEFAULT, Stream::default())]))
    }

    /// How many were made and not destroyed.
    pub(crate) fn made(&self) -> usize {
        self.0.values().filter(|stream| !stream.destroyed).count() - 1
    }

    pub(crate) fn create(&mut self, handle: Handle) {
        self.0.insert(handle, Stream::default());
    }

    pub(crate) fn destroy(&mut self, handle: Handle) -> Result {
        require(handle != DEFAULT, Refusal::DeadHandle)?;
        self.uncaptured(handle)?.destroyed = true;
        Ok(())
    }

    fn live(&mut self, handle: Handle) -> Result<&mut Stream> {
        let stream = self.0.get_mut(&handle).filter(|stream| !stream.destroyed);
        stream.ok_or(Refusal::DeadHandle)
    }

    fn uncaptured(&mut self, handle: Handle) -> Result<&mut Stream> {
        let stream = self.live(handle)?;
        require(stream.capture.is_none(), Refusal::Capturing).map(|()| stream)
    }

    pub(crate) fn submit(&mut self, handle: Handle, work: Work) -> Result {
        match &mut self.live(handle)?.capture {
            Some(graph) if !work.involves_the_host() => graph.push(work),
            _ => self.uncaptured(handle)?.steps.push_back(Step::Do(work)),
        }
        Ok(())
    }

    pub(crate) fn mark(&mut self, stream: Handle) -> Result<Mark> {
        let passed = Arc::default();
        let mark = Mark { stream, passed };
        let steps = &mut self.uncaptured(stream)?.steps;
        steps.push_back(Step::Pass(mark.clone()));
        Ok(mark)
    }

    pub(crate) fn wait_for(&mut self, handle: Handle, mark: Option<Mark>) -> Result {
        let steps = &mut self.uncaptured(handle)?.steps;
        steps.extend(mark.map(Step::WaitFor));
        Ok(())
    }

    pub(crate) fn is_idle(&mut self, handle: Handle) -> Result<bool> {
        Ok(self.uncaptured(handle)?.steps.is_empty())
    }

    /// Whether all that is left is a copy to or from the host.
    pub(crate) fn is_only_copying(&mut self, handle: Handle) -> Result<bool> {
        let steps = self.uncaptured(handle)?.steps.make_contiguous();
        Ok(matches!(steps, [Step::Do(work)] if work.involves_the_host()))
    }

    /// A stream that has only waited for another passes its marks as soon as that one does.
    pub(crate) fn has_passed(&mut self, mark: &Mark) -> bool {
        let steps = &mut self
            .0
            .get_mut(&mark.stream)
            .expect("no stream is removed")
            .steps;
        while let [Step::WaitFor(other), Step::Pass(own), ..] = steps.make_contiguous()
            && let Some(time) = other.time()
        {
            let _ = own.passed.set(time);
            steps.drain(..2);
        }
        mark.time().is_some()
    }

    /// Runs what `mark` depends on, and nothing else.
    pub(crate) fn reach(
        &mut self,
        mark: &Mark,
        run: &mut dyn FnMut(Work) -> std::result::Result<(), Fault>,
    ) -> std::result::Result<(), Fault> {
        while mark.time().is_none() {
            let stream = self.0.get_mut(&mark.stream).expect("no stream is removed");
            match stream.steps.pop_front().expect("the mark is among them") {
                Step::Do(work) => run(work)?,
                Step::Pass(mark) => _ = mark.passed.set(Instant::now()),
                Step::WaitFor(other) => self.reach(&other, run)?,
            }
        }
        Ok(())
    }

    pub(crate) fn is_capturing(&mut self, handle: Handle) -> Result<bool> {
        Ok(self.live(handle)?.capture.is_some())
    }

    pub(crate) fn any_is_capturing(&self) -> bool {
        self.0.values().any(|stream| stream.capture.is_some())
    }

    pub(crate) fn begin_capture(&mut self, handle: Handle) -> Result {
        self.uncaptured(handle)?.capture = Some(Vec::new());
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, handle: Handle) -> Result<Vec<Work>> {
        let graph = self.live(handle)?.capture.take();
        graph.ok_or(Refusal::BadValue("the stream is not being captured"))
    }
}
