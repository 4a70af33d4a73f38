//! Stores what was typed in the floor's popup and not sent, one file a draft, so that it outlives the popup.
//!
//! The files are in the run folder, which only the user can enter, and which `uninstall` removes.

use std::fs;
use std::io::ErrorKind;

use muxhive_floor::{Draft, DraftRequest, review_draft};
use muxhive_os::{folder, paths};
use muxhive_protocol::error;

use crate::multiplexer::Result;

/// Deletes the unsent comments on an agent's diff and returns them, so that the next agent of its name has none.
pub fn take_comments(agent: &str) -> Result<Option<String>> {
    let draft = serve(DraftRequest::Load(review_draft(agent)))?.filter(|draft| !draft.text.is_empty());
    let Some(Draft { key, text }) = draft else { return Ok(None) };
    serve(DraftRequest::Save(Draft { key, text: String::new() }))?;
    Ok(Some(text))
}

/// Carries out one request from a view of the floor, and returns the draft if the request was to load one.
pub fn serve(request: DraftRequest) -> Result<Option<Draft>> {
    let folder = folder::ensure_private(paths::run_dir()).map_err(|error| error!(Failed, "{error}"))?;
    let file = |key: &str| folder.join(format!("draft-{}", paths::digest(key.as_bytes())));
    match request {
        DraftRequest::Load(key) => default_if_missing(fs::read_to_string(file(&key)))
            .map(|text| Some(Draft { key, text }))
            .map_err(|error| error!(Failed, "cannot read the draft: {error}")),
        DraftRequest::Save(Draft { key, text }) if text.is_empty() => {
            let removed = default_if_missing(fs::remove_file(file(&key)));
            removed.map(|()| None).map_err(|error| error!(Failed, "cannot remove the draft: {error}"))
        }
        DraftRequest::Save(Draft { key, text }) => {
            let saved = muxhive_os::atomic::write_private(&file(&key), text.as_bytes());
            saved.map(|()| None).map_err(|error| error!(Failed, "cannot save the draft: {error}"))
        }
    }
}

/// Treats a missing file as an empty one.
fn default_if_missing<T: Default>(result: std::io::Result<T>) -> std::io::Result<T> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}
