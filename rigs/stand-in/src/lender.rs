//! Plays the library, such as PyTorch, that lends the launcher a context, a stream and memory.

use std::ffi::c_void;
use std::ptr;

use crate::cuda::{self, *};
use crate::harness::symbol;

/// Calls the loaded driver's function of this name, which must succeed.
macro_rules! driver {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {{
        #[allow(unused_assignments, reason = "the first value gives the type")]
        let mut function: unsafe extern "C" fn($(driver!(@infer $argument)),*) -> _ = cuda::$name;
        // SAFETY: both copies of the function have one type, and each pointer is to a live local.
        let code = unsafe {
            function = symbol(stringify!($name));
            function($($argument),*)
        };
        assert!(code == CUDA_SUCCESS || std::thread::panicking(), "{}: {code:?}", stringify!($name));
    }};
}

/// Another user of the card, inside a [`test`](crate::test()). Its context is current on this thread, and
/// all that it made is destroyed with it.
pub struct Lender {
    context: CUcontext,
    stream: CUstream,
    memory: Vec<CUdeviceptr>,
    graphs: Vec<CUgraphExec>,
}

impl Lender {
    /// Starts the driver, and makes a stream.
    pub fn start() -> Self {
        let (mut context, mut stream) = Default::default();
        driver!(cuInit(0));
        driver!(cuDevicePrimaryCtxRetain(&mut context, CUdevice(0)));
        driver!(cuCtxPushCurrent_v2(context));
        driver!(cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING.0));
        Self {
            context,
            stream,
            memory: Vec::new(),
            graphs: Vec::new(),
        }
    }

    /// Its `CUcontext`.
    pub fn context(&self) -> *mut c_void {
        ptr::without_provenance_mut(self.context.0)
    }

    /// Its `CUstream`.
    pub fn stream(&self) -> *mut c_void {
        ptr::without_provenance_mut(self.stream.0)
    }

    /// Allocates exactly this many bytes of garbage.
    pub fn allocate(&mut self, bytes: usize) -> u64 {
        let mut address = CUdeviceptr(0);
        driver!(cuMemAlloc_v2(&mut address, bytes));
        self.memory.push(address);
        address.0
    }

    /// Enqueues a fill.
    pub fn fill(&self, to: u64, word: u32, words: usize) {
        driver!(cuMemsetD32Async(CUdeviceptr(to), word, words, self.stream));
    }

    /// Waits for its stream.
    pub fn wait(&self) {
        driver!(cuStreamSynchronize(self.stream));
    }

    /// Makes a graph of what `work` enqueues on its stream. Meanwhile the driver refuses to wait,
    /// to allocate, and to copy to or from the host.
    pub fn capture(&mut self, work: impl FnOnce()) -> CUgraphExec {
        let (mut graph, mut ready) = Default::default();
        driver!(cuStreamBeginCapture_v2(
            self.stream,
            CU_STREAM_CAPTURE_MODE_GLOBAL
        ));
        work();
        driver!(cuStreamEndCapture(self.stream, &mut graph));
        driver!(cuGraphInstantiateWithFlags(&mut ready, graph, 0));
        driver!(cuGraphDestroy(graph));
        self.graphs.push(ready);
        ready
    }

    /// Enqueues a graph.
    pub fn replay(&self, graph: CUgraphExec) {
        driver!(cuGraphLaunch(graph, self.stream));
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        for &graph in &self.graphs {
            driver!(cuGraphExecDestroy(graph));
        }
        for &address in &self.memory {
            driver!(cuMemFree_v2(address));
        }
        driver!(cuStreamDestroy_v2(self.stream));
        driver!(cuCtxPopCurrent_v2(ptr::null_mut()));
        driver!(cuDevicePrimaryCtxRelease_v2(CUdevice(0)));
    }
}
