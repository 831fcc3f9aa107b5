//! Stopping a planner inside a batch, which on two cores may otherwise take a second to end.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_sys_2::llama_context_params;

/// llama.cpp looks at it between two operations on the processor. On a GPU it doesn't, and batches are short.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

#[derive(Debug, thiserror::Error)]
#[error("the planner was interrupted")]
pub struct Interrupted;

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Says whether it was raised.
    pub(super) fn lower(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }

    /// The context that these make must not outlive the interrupt.
    pub(super) fn watched_by(&self, params: LlamaContextParams) -> LlamaContextParams {
        unsafe extern "C" fn is_raised(flag: *mut c_void) -> bool {
            // SAFETY: it is the pointer given below, and its planner keeps the flag alive.
            unsafe { &*flag.cast::<AtomicBool>() }.load(Ordering::Relaxed)
        }
        // SAFETY: llama-cpp-2 has no setter for the callback. Its type is this one field, and `transmute` checks that it is no larger.
        let mut raw =
            unsafe { std::mem::transmute::<LlamaContextParams, llama_context_params>(params) };
        raw.abort_callback = Some(is_raised);
        raw.abort_callback_data = Arc::as_ptr(&self.0).cast_mut().cast();
        // SAFETY: as above.
        unsafe { std::mem::transmute::<llama_context_params, LlamaContextParams>(raw) }
    }
}
