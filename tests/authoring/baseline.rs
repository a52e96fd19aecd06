use serde_json::{Value, json};

use crate::bench::{Bench, HOSTILE_NAME, assert_printable};

fn policy(monitor: &str) -> String {
    let hostile = json!(HOSTILE_NAME);
    format!(
        "version = 1\n[tools]\na = {{}}\nb = {{}}\nc = {{}}\nbanned = {{}}\nrisky = {{}}\n{hostile} = {{}}
        [roles.child]\nttl = '1h'\nallow.tool = ['*']
        [roles.r]\nttl = '1h'\nallow.tool = ['*']\ndeny.tool = ['banned']\nask.tool = ['risky']\n{monitor}"
    )
}

fn work() -> Vec<Value> {
    vec![
        json!({"start": {"role": "r"}}),
        json!({"tool": "a"}),
        json!({"narrow": {"role": "child", "as": "child"}}),
        json!({"tool": "c", "by": "child"}),
        json!({"tool": "banned"}),
        json!({"restart": {}}),
        json!({"tool": "b"}),
        json!({"tool": "risky", "answer": "once"}),
        json!({"tool": HOSTILE_NAME}),
        json!({"start": {}}),
        json!({"tool": "b"}),
    ]
}

#[test]
fn the_same_work_raises_no_signal_and_a_new_step_asks() {
    for flags in [&[][..], &["--observe"]] {
        let bench = Bench::new();
        let before = bench.replay(&policy(""), &work(), flags);
        let monitor = bench.run(&["baseline", "log"]);
        assert_printable(&monitor);
        assert!(!monitor.contains("banned") && !monitor.contains(r#"["a", "c"]"#), "{monitor}");

        let verdicts = |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| row["code"].clone()));
        assert_eq!(verdicts(&bench.replay(&policy(&monitor), &work(), flags)), verdicts(&before));
        assert!(!bench.read("log").contains(r#""kind":"signal""#));

        let longer = [work(), vec![json!({"tool": "a"})]].concat();
        let last = bench.replay(&policy(&monitor), &longer, flags).pop().unwrap();
        assert_eq!((&last["verdict"], &last["code"]), (&json!("ask"), &json!("monitor")));
        assert!(bench.read("log").contains(r#""kind":"signal""#));
    }
}

#[test]
fn each_log_starts_its_own_sessions() {
    let bench = Bench::new();
    for tool in ["a", "b"] {
        bench.replay(&policy(""), &[json!({"start": {"role": "r"}}), json!({"tool": tool})], &[]);
        bench.write(tool, &bench.read("log"));
    }
    assert_eq!(
        bench.run(&["baseline", "a", "b"]),
        "\nmonitor.baseline = { steps = [[\"\", \"a\"], [\"\", \"b\"]], then = \"ask\" }\n"
    );
}

#[test]
fn an_empty_or_edited_log_is_bad_input() {
    let bench = Bench::new();
    bench.replay(&policy(""), &work(), &[]);
    bench.write("empty", "").write("edited", &bench.read("log").replace("\"deny\"", "\"allow\""));
    for command in ["baseline", "suggest"] {
        assert_eq!(bench.attempt(&[command, "empty"]).0, 2);
        let (code, text) = bench.attempt(&[command, "edited"]);
        assert!(code == 2 && text.contains("edited: line 5:"), "{text}");
    }
}

#[test]
fn the_parts_of_one_log_must_come_in_order() {
    let bench = Bench::new();
    let work = [json!({"start": {"role": "r"}}), json!({"tool": "a"}), json!({"tool": "b"})];
    bench.replay(&policy(""), &work, &[]);
    let log = bench.read("log");
    let (old, new) = log.trim_end().rsplit_once('\n').unwrap();
    bench.write("old", old);
    bench.write("new", new);
    assert!(bench.run(&["baseline", "old", "new"]).contains(r#"["a", "b"]"#));
    let (code, text) = bench.attempt(&["baseline", "new", "old"]);
    assert!(code == 2 && text.contains("oldest first"), "{text}");
}
