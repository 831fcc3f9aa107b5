//! llama.cpp's process-wide state: its backend, and its log, which must stay off the screen.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use llama_cpp_2::LlamaBackendDeviceType;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_sys_2::{self as sys, GGML_LOG_LEVEL_ERROR, ggml_log_level, llama_log_set};
use parking_lot::Mutex;

/// The first line names the cause; the rest only pass it up.
const MOST_ERRORS: usize = 2;

static ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());

static BACKEND: LazyLock<llama_cpp_2::Result<LlamaBackend>> = LazyLock::new(|| {
    // SAFETY: the callback lives as long as the process, and uses no user data.
    unsafe { llama_log_set(Some(keep_errors), std::ptr::null_mut()) };
    LlamaBackend::init().inspect(|_| withdraw_amx())
});

/// GCC 12.2 drops the stores that configure AMX's tiles, and the first product is then an illegal instruction.
/// No build option reaches `cargo install`, so AMX is struck from the weight layouts that the processor offers a model.
fn withdraw_amx() {
    // SAFETY: the function has the type that ggml declares for this name. It gives a null-ended array that lives as long as the
    // process, and that only loading a model reads, which waits for this.
    unsafe {
        let device = sys::ggml_backend_dev_by_type(sys::GGML_BACKEND_DEVICE_TYPE_CPU);
        let list = sys::ggml_backend_reg_get_proc_address(
            sys::ggml_backend_dev_backend_reg(device),
            c"ggml_backend_dev_get_extra_bufts".as_ptr(),
        );
        let Some(list) =
            std::mem::transmute::<*mut c_void, sys::ggml_backend_dev_get_extra_bufts_t>(list)
        else {
            return;
        };
        let first = list(device);
        let count = (0..)
            .take_while(|at| !first.add(*at).read().is_null())
            .count();
        let layouts = std::slice::from_raw_parts_mut(first, count + 1);
        if let Some(at) = (0..count)
            .find(|at| CStr::from_ptr(sys::ggml_backend_buft_name(layouts[*at])) == c"AMX")
        {
            layouts.copy_within(at + 1.., at);
        }
    }
}

pub fn get() -> Result<&'static LlamaBackend> {
    BACKEND
        .as_ref()
        .map_err(|error| anyhow!("can't start llama.cpp: {error}"))
}

/// The errors logged since the last call. llama.cpp returns null and gives its reason only there.
pub fn take_errors() -> String {
    let errors = std::mem::take(&mut *ERRORS.lock());
    if errors.is_empty() {
        "llama.cpp gave no reason".to_owned()
    } else {
        errors.join("; ")
    }
}

unsafe extern "C" fn keep_errors(level: ggml_log_level, text: *const c_char, _: *mut c_void) {
    let mut errors = ERRORS.lock();
    if level == GGML_LOG_LEVEL_ERROR && errors.len() < MOST_ERRORS {
        // SAFETY: llama.cpp passes a C string that outlives the call.
        errors.push(
            unsafe { CStr::from_ptr(text) }
                .to_string_lossy()
                .trim()
                .to_owned(),
        );
    }
}

/// Something that llama.cpp can compute on.
pub struct Device {
    pub description: String,
    pub is_gpu: bool,
    pub is_built_in: bool,
    pub memory_bytes: u64,
    pub free_bytes: u64,
}

pub fn devices() -> Result<Vec<Device>> {
    get()?;
    let describe = |device: llama_cpp_2::LlamaBackendDevice| Device {
        is_gpu: matches!(
            device.device_type,
            LlamaBackendDeviceType::Gpu | LlamaBackendDeviceType::IntegratedGpu
        ),
        is_built_in: matches!(device.device_type, LlamaBackendDeviceType::IntegratedGpu),
        description: device.description,
        memory_bytes: device.memory_total as u64,
        free_bytes: device.memory_free as u64,
    };
    Ok(llama_cpp_2::list_llama_ggml_backend_devices()
        .into_iter()
        .map(describe)
        .collect())
}

/// The features that llama.cpp was built to use, such as `AVX2` or `NEON`.
pub fn processor_features() -> Result<Vec<String>> {
    get()?;
    // SAFETY: it returns a static C string, in the form "CPU : AVX = 1 | AVX2 = 1 | ".
    let report =
        unsafe { CStr::from_ptr(llama_cpp_sys_2::llama_print_system_info()) }.to_string_lossy();
    Ok(report
        .split(['|', ':'])
        .filter_map(|feature| feature.trim().strip_suffix(" = 1"))
        .map(String::from)
        .collect())
}
