//! Modules depend only downward, in the order that `docs/architecture.md` gives.

use std::fs;
use std::path::{Path, PathBuf};

/// Modules in one layer do not use one another.
const LAYERS: &[&[&str]] = &[
    &["screen", "timestamp", "digest"],
    &["error"],
    &["stored"],
    &["code", "resource", "shell"],
    &["effect"],
    &["registry"],
    &["grant"],
    &["token"],
    &["policy"],
    &["ledger", "approval", "flow", "monitor", "audit"],
    &["guard"],
    &["sandbox", "mcp", "review"],
];

fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("the module `{module}` has no layer"))
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|e| *e == "rs").map(|_| path.clone()).into_iter().collect()
        }
    }
}

#[test]
fn each_module_uses_only_those_above_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut uses = 0;
    for file in sources(src.clone()).into_iter().filter(|file| *file != src.join("lib.rs")) {
        let top = file.strip_prefix(&src).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        let text = fs::read_to_string(&file).unwrap();
        let may_name_biscuit = module == "token" || file.iter().any(|part| part == "tests");
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(
                    used == module || layer(used) < layer(module),
                    "{}: {line}",
                    file.display()
                );
                uses += 1;
            }
            assert!(
                may_name_biscuit || !line.contains("biscuit_auth"),
                "{}: {line}",
                file.display()
            );
        }
    }
    assert!(uses > 100);
}
