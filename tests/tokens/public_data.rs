//! Checks on other people's data, in the folder that `CAPGUARD_DATA` names.

use std::fs;
use std::path::PathBuf;

use capguard::{Action, Code, Guard, Platform, Policy, Role, Seed, Token, TokenError};
use serde_json::Value;

use crate::support::{HOUR, at};

fn folder(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CAPGUARD_DATA").expect("CAPGUARD_DATA is set")).join(name)
}

fn json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "needs CAPGUARD_DATA"]
fn each_biscuit_sample_is_refused_for_its_signature_or_for_holding_no_grant() {
    let folder = folder("biscuit-samples");
    let samples = json(folder.join("samples.json"));
    let root = format!("ed25519/{}", samples["root_public_key"].as_str().unwrap());
    let guard = Guard::builder(Policy::new(), Seed::from_bytes([1; 32]));
    let guard = guard.trust(root.parse().unwrap()).build().unwrap();
    let mut counts = [0, 0];
    for sample in samples["testcases"].as_array().unwrap() {
        let name = sample["filename"].as_str().unwrap();
        let mut results = sample["validations"].as_object().unwrap().values();
        let is_forged = results.any(|v| v.pointer("/result/Err/Format").is_some());
        let expected = if is_forged { TokenError::BadSignature } else { TokenError::NoGrant };
        let token = Token::from_bytes(&fs::read(folder.join(name)).unwrap()).unwrap();
        assert_eq!(guard.open(&token).at(at(0)).err(), Some(expected.into()), "{name}");
        counts[usize::from(is_forged)] += 1;
    }
    assert_eq!(counts, [33, 5]);
}

#[test]
#[ignore = "needs CAPGUARD_DATA"]
fn every_mcp_tool_imports_and_is_denied_until_its_effects_are_declared() {
    let (mut policy, mut names) = (Policy::new(), Vec::new());
    let files = fs::read_dir(folder("mcp")).unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|e| e == "json")) {
        let prefix = format!("{}__", path.file_stem().unwrap().to_str().unwrap());
        let catalogue = json(path);
        policy = policy.import_mcp(&prefix, &catalogue).unwrap();
        let tools = catalogue["tools"].as_array().unwrap().iter();
        names.extend(tools.map(|tool| format!("{prefix}{}", tool["name"].as_str().unwrap())));
    }
    assert_eq!(names.len(), 133);

    let declared = "time__get_current_time";
    let policy = policy.tool(declared, capguard::Tool::new().data("timezone")).unwrap();
    let guard = Guard::builder(policy.clone(), Seed::from_bytes([1; 32])).platform(Platform::Linux);
    let role = Role::new(HOUR).allow(Action::Tool, "*").otherwise_ask();
    let session = guard.build().unwrap().start(&role).at(at(0)).unwrap();
    for name in &names {
        assert!(policy.tool_digest(name).is_some(), "{name}");
        let expected = (name != declared).then_some(Code::UndeclaredTool);
        assert_eq!(session.check(name, "{}", at(0)).code(), expected, "{name}");
    }
}
