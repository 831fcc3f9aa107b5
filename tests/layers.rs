//! A module imports only from lower levels, and each big library is named in one place.

use std::path::{Path, PathBuf};

use regex::Regex;

const LEVELS: [&[&str]; 6] = [
    &["story", "infer", "config"],
    &["narrator", "memory", "campaign", "media", "import"],
    &["engine"],
    &["ui", "export", "eval"],
    &["bench", "serve"],
    &["cli"],
];
const OWNERS: [(&str, &[&str]); 4] = [
    ("llama_cpp", &["infer"]),
    ("candle_", &["infer"]),
    ("ratatui", &["ui"]),
    ("rusqlite", &["campaign", "memory"]),
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn imports_point_down() {
    let level = |module: &str| {
        LEVELS
            .iter()
            .position(|level| level.contains(&module))
            .unwrap_or_else(|| panic!("{module} has no level"))
    };
    let import = Regex::new(r"crate::(\w*)").unwrap();
    for module in LEVELS.concat() {
        for file in sources(
            &Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("src")
                .join(module),
        ) {
            let text = std::fs::read_to_string(&file).unwrap();
            for used in import.captures_iter(&text) {
                assert!(
                    used[1] == *module || level(&used[1]) < level(module),
                    "{} uses {}",
                    file.display(),
                    &used[1]
                );
            }
            for (library, owners) in OWNERS {
                assert!(
                    owners.contains(&module) || !text.contains(library),
                    "{} names {library}",
                    file.display()
                );
            }
        }
    }
}
