//! First inputs, from the files under `tests/`.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

pub type Seeds = Vec<Vec<u8>>;

/// Writes a target's seeds to the folder that `CAPGUARD_CORPUS` names, if it names one.
pub fn write(seeds: fn() -> Seeds) {
    let Some(corpus) = env::var_os("CAPGUARD_CORPUS") else { return };
    for seed in seeds() {
        let name = format!("seed-{:.16}", blake3::hash(&seed).to_hex().as_str());
        fs::write(Path::new(&corpus).join(name), seed).unwrap();
    }
}

/// The text of each file beneath `tests/{folder}` whose name has this ending.
pub fn files(folder: &str, ending: &str) -> Vec<String> {
    let mut pending = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests").join(folder)];
    let mut texts = Vec::new();
    while let Some(path) = pending.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.to_string_lossy().ends_with(ending) {
            texts.extend(fs::read_to_string(path));
        }
    }
    texts
}

/// The value of `key` in each JSON line beneath `tests/{folder}` that has it.
pub fn fields(folder: &str, key: &str) -> Vec<Value> {
    let files = files(folder, ".jsonl");
    let lines = files.iter().flat_map(|file| file.lines());
    lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()?.get(key).cloned()).collect()
}

/// Every string in the arguments of the policy cases.
pub fn argument_strings() -> Vec<String> {
    let (mut pending, mut strings) = (fields("cases", "args"), Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => strings.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            _ => {}
        }
    }
    strings
}

/// For a target whose first byte chooses a reader.
pub fn tagged(tag: u8, text: &str) -> Vec<u8> {
    [&[tag], text.as_bytes()].concat()
}

/// For a target that takes its input as a stream of choices.
pub fn noise() -> Seeds {
    let mut stream = blake3::Hasher::new().finalize_xof();
    let mut seeds: Seeds = (1..=64).map(|size| vec![0; size * 8]).collect();
    seeds.iter_mut().for_each(|seed| stream.fill(seed));
    seeds
}
