//! Names of branches and files, which are bytes and not text.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use muxhive_protocol::lists;

/// The prefix of the branches that muxhive names itself.
pub const BRANCH_PREFIX: &str = "muxhive/";

/// Returns a name as one line that is safe to print. A name with anything odd in it is quoted and escaped.
pub fn quote(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref();
    match name.to_str() {
        Some(text) if format!("{text:?}").len() == text.len() + 2 => text.to_owned(),
        _ => format!("{name:?}"),
    }
}

/// Names the first few of some files, for a message.
pub fn some_of(names: &[impl AsRef<OsStr>]) -> String {
    const SHOWN: usize = 3;
    lists::some_of(names.iter().map(quote), SHOWN)
}

/// Returns a prefix and a name as one argument.
pub fn prefixed(prefix: &str, name: impl AsRef<OsStr>) -> OsString {
    let mut whole = OsString::from(prefix);
    whole.push(name);
    whole
}

/// Returns a branch's full ref, which git cannot take for an option or a tag.
pub fn branch_ref(branch: &OsStr) -> OsString {
    prefixed("refs/heads/", branch)
}

/// Returns the branch that a full ref names, if it names one.
pub fn branch_of(full_ref: &[u8]) -> Option<OsString> {
    full_ref.strip_prefix(b"refs/heads/").map(|name| OsStr::from_bytes(name).to_owned())
}

/// Whether a branch has a name of the kind that muxhive gives.
pub fn is_muxhive_branch(branch: &OsStr) -> bool {
    branch.as_bytes().starts_with(BRANCH_PREFIX.as_bytes())
}

/// Returns bytes that git printed as a path.
pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Splits what git printed with `-z`.
pub fn split_nul(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Joins names into what git reads with `-z`.
pub fn join_nul(names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    names.into_iter().flat_map(|name| [name.as_ref().as_bytes(), b"\0"].concat()).collect()
}

/// Removes the one newline that ends git's output. Any before it belongs to a name.
pub fn without_newline(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b"\n").unwrap_or(bytes)
}
