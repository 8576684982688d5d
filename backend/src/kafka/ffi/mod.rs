//! Safe wrappers for the librdkafka calls that rdkafka lacks, or has only for text.

pub(super) mod admin;
mod bell;
pub(super) mod commit;
pub(super) mod consume;
pub(super) mod produce;
pub(super) mod token;

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::NonNull;
use std::time::Duration;

pub(super) use bell::Bell;

use super::{Error, Result};

/// A librdkafka object and the function that frees it.
struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// # Safety
    /// `object` is null, or is the caller's to free with `destroy`, for as long as the result lives.
    unsafe fn new(object: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Result<Self> {
        let object = NonNull::new(object).ok_or_else(|| Error::Other("the client refused a call".into()))?;
        Ok(Self(object, destroy))
    }

    fn ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

// SAFETY: librdkafka ties none of its objects to a thread.
unsafe impl<T> Send for Owned<T> {}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: promised to `new`.
        unsafe { self.1(self.ptr()) }
    }
}

fn c_string(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::Other(format!("{name:?} has a NUL in it")))
}

/// # Safety
/// `start` is a C string.
unsafe fn text(start: *const c_char) -> String {
    // SAFETY: promised by the caller.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into()
}

/// # Safety
/// `start` is null, or points at `length` bytes that stay as they are for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: promised by the caller.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}
