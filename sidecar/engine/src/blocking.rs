//! Work that blocks, which must stay off the thread that answers hooks.

use anyhow::Result;

/// Runs blocking work on another thread. A panic in it is a panic of the calling task.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    // With a box, the binary has the code of a task once for each type of result, and not once for each caller.
    let work: Box<dyn FnOnce() -> Result<T> + Send> = Box::new(work);
    match tokio::task::spawn_blocking(work).await {
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        joined => joined?,
    }
}
