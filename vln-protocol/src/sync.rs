//! For the shells round the cores, which have no locks of their own.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends its member or its program, so poison would only make a second one on the way out.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
