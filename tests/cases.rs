//! Every trace under `tests/cases` gives its expected verdicts with the policy beside it.

#[path = "../examples/capguard/replay/mod.rs"]
mod replay;

use std::fs;
use std::path::Path;

use capguard::Policy;

/// The rows that are not as expected, after `edit` has rewritten the trace.
fn failures(edit: fn(&str) -> String) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let traces: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|e| e == "jsonl")).collect();
    assert!(traces.len() >= 8);
    let mut failures = Vec::new();
    for path in traces {
        let name = path.file_name().unwrap().display();
        let policy = Policy::from_toml(&fs::read_to_string(path.with_extension("toml")).unwrap());
        let policy = policy.unwrap_or_else(|error| panic!("{name}: {error}"));
        let report =
            replay::run(&policy, &edit(&fs::read_to_string(&path).unwrap()), Default::default());
        let rows = report.unwrap_or_else(|error| panic!("{name}: {error}")).rows;
        assert!(!rows.is_empty(), "{name} has no calls");
        let failed = rows.iter().filter(|row| row.expected.is_some());
        failures
            .extend(failed.map(|row| format!("{name}: {}", serde_json::to_string(row).unwrap())));
    }
    failures
}

#[test]
fn every_call_gets_its_expected_verdict() {
    assert_eq!(failures(str::to_owned).join("\n"), "");
}

#[test]
fn a_restart_after_every_line_changes_no_verdict() {
    assert_eq!(failures(|trace| trace.replace('\n', "\n{\"restart\": {}}\n")).join("\n"), "");
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_no_verdict() {
    assert_eq!(
        failures(|trace| format!("\u{feff}{}", trace.replace('\n', " \r\n\r\n"))).join("\n"),
        ""
    );
}
