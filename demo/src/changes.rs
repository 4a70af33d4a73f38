//! The simulated work in an agent's worktree.

use muxhive_protocol::{ChangedFile, Changes, Diff, FileStatus};

use crate::samples::{Sample, SampleFile};

/// Returns the diff of a sample's files.
pub fn diff(sample: &Sample) -> Diff {
    Diff { base: Some("main".into()), files: sample.files.iter().map(changed_file).collect(), cut: false }
}

/// Returns the totals of a sample's files, or `None` if it has none, and so no worktree.
pub fn totals(sample: &Sample) -> Option<Changes> {
    let files = diff(sample).files;
    (!files.is_empty()).then(|| Changes {
        files: files.len() as u32,
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
        ahead: 1,
        ..Changes::default()
    })
}

fn changed_file(SampleFile { path, hunks }: &SampleFile) -> ChangedFile {
    let count = |sign| hunks.lines().filter(|line| line.starts_with(sign)).count() as u32;
    ChangedFile {
        path: path.clone(),
        status: if hunks.starts_with("@@ -0,0 ") { FileStatus::Added } else { FileStatus::Modified },
        added: count('+'),
        removed: count('-'),
        patch: Some(format!("diff --git a/{path} b/{path}\n{hunks}")),
        ..ChangedFile::default()
    }
}
