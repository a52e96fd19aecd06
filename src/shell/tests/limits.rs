use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[track_caller]
fn refused(script: &str, limit: &str) {
    let found = read_script(script, &PROGRAMS);
    assert!(
        matches!(found.last(), Some(Step::Refused(reason)) if reason.contains(limit)),
        "{:?}",
        found.last()
    );
}

#[test]
fn each_limit_refuses_and_names_itself() {
    refused("a\0", "NUL");
    refused(&"a".repeat((1 << 20) + 1), "1048576 bytes");
    refused(&(0..2001).map(|n| format!("a{n};")).collect::<String>(), "2000 distinct");
    refused(&"cd a; cd b; ".repeat(9), "64 possible directories");
    refused(&format!("cd {} && ", "a".repeat(200)).repeat(30), "4096 bytes");
    refused(&format!("cd {}; cat {}", "a".repeat(4000), "b ".repeat(5000)), "expands to");
    refused(&format!("cp {}", "-t a b ".repeat(1000)), "expands to");
    assert!(matches!(read_argv(&["a", "\0"], &PROGRAMS)[..], [Step::Refused(_)]));
}

#[test]
fn length_never_hides_a_command() {
    exactly(
        &format!("{}sudo a", "ls;".repeat(340_000)),
        &["run ls", "read .", "run! sudo a", "run! a"],
    );
}

#[test]
fn deep_nesting_is_refused_on_a_small_stack() {
    let check = || {
        for opener in ["(", "$(", "\"$(", "${a:-", "$((\"$((", "<(", "env ", "eval ", "find -exec "]
        {
            refused(&opener.repeat(20_000), "nested");
        }
        refused(&"a <<E\n$(".repeat(1000), "nested");
        let nest = |script: String, level| {
            format!("sh -c \"$(cat <<'E{level}x'\n{script}\nE{level}x\n)\"")
        };
        assert!(steps(&(0..40).fold("a".to_owned(), nest)).last().unwrap().contains("nested"));
        exactly(&(0..3).fold("a".to_owned(), nest), &["run! a"]);
        exactly(&format!("{}a{}", "( ".repeat(20), " )".repeat(20)), &["run! a"]);
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_distinct_well_formed_steps(
        script in "(cat |cd |cp |git show |curl |ln -s |[-a-c.é/~*?$`'\"\\\\(){}<>|&;,=:#! \n\\[\\]]){0,24}",
    ) {
        let found = read_script(&script, &PROGRAMS);
        for (index, step) in found.iter().enumerate() {
            prop_assert!(!found[..index].contains(step));
            if let Step::File { path, .. } = step {
                prop_assert!(matches!(path.split('/').next(), Some("" | "." | "~")) && !path.is_empty());
            }
        }
    }
}
