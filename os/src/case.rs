//! File systems that take `.ENV` and `.env` for one name, as that of macOS does, and its folders in a container.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether a path is on a file system that ignores the case of names.
///
/// It takes the last name in the path that exists and has a letter, and looks for the same file in the other case.
pub fn is_ignored_at(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let ignores_case = |part: &Path| {
        let name = part.file_name()?.to_str()?;
        let other =
            [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|it| it != name)?;
        Some(Some(identity(part)?) == identity(&part.with_file_name(other)))
    };
    path.ancestors().find_map(ignores_case).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_where_a_file_has_both_spellings() {
        let folder = tempfile::tempdir().unwrap();
        let [lower, upper] = ["src", "SRC"].map(|name| folder.path().join(name));
        std::fs::create_dir_all(lower.join("1")).unwrap();
        assert_eq!(is_ignored_at(&lower.join("1/new.rs")), upper.exists());
        // Where case counts, a link stands in for the other spelling.
        _ = std::os::unix::fs::symlink("src", &upper);
        assert!(is_ignored_at(&lower.join("1/new.rs")) && is_ignored_at(&upper));
    }
}
