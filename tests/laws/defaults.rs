//! Law 1: nothing by default.

use capguard::{Action, Code, Role, Seed, Verdict};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::case::Case;
use crate::resources::TOPICS;
use crate::support::{Dice, HOUR, POLICY, Tally, any_tool, check, guard, now, rolled, start};

#[test]
fn a_block_with_no_allow_rule_for_an_effect_never_allows_it() {
    let (guard, seed, tally) = (guard(), Seed::from_bytes([3; 32]), Tally::default());
    let cases = rolled(|dice| {
        let mut case = Case::roll(dice);
        let (at, of_tools) = (dice.between(0, case.blocks.len() - 1), dice.percent(30));
        let block = &mut case.blocks[at];
        block.restricts = None;
        block.lines.retain(|l| l.verdict != Verdict::Allow || (l.action == "tool") != of_tools);
        case
    });
    check(40, cases, |case| {
        let session = case.session(&guard, &seed);
        for call in &case.calls {
            prop_assert_ne!(call.verdict(&session), Verdict::Allow, "{:?}", call);
            tally.add(call.verdict(&session));
        }
        Ok(())
    });
    tally.assert_at_least(40, ["ask", "deny"]);
}

#[test]
fn an_empty_role_and_an_empty_list_of_tools_deny_everything() {
    let guard = guard();
    let sessions = [
        start(&guard, &Role::new(HOUR)),
        start(&guard, &any_tool()),
        guard.start(&generous()).cwd("/w").tools([""; 0]).at(now()).unwrap(),
    ];
    check(200, rolled(ordinary_call), |(tool, args)| {
        for session in &sessions {
            prop_assert_eq!(session.check(tool, &args, now()).code(), Some(Code::NoRule));
        }
        Ok(())
    });
}

#[test]
fn an_unknown_tool_is_denied() {
    let session = start(&guard(), &generous());
    let names = "(read_file|READ_FILE|fetch|\\*|)[ _*.\\x00\u{200b}s]{0,2}";
    check(200, names, |name| {
        let decision = session.check(&name, r#"{"it": "docs.rs"}"#, now());
        match POLICY.tool_names().any(|known| known == name) {
            true => prop_assert_eq!(decision.verdict(), Verdict::Allow),
            false => prop_assert_eq!(decision.code(), Some(Code::UnknownTool)),
        }
        Ok(())
    });
}

#[test]
fn an_undeclared_argument_is_denied() {
    let session = start(&guard(), &generous());
    let names = "(It|it[ .]|it\\[\\]|notes|approved|_meta|\\*|)[a-z]?";
    let values = prop::sample::select(vec![json!("x"), json!(0), json!(true), json!([1])]);
    check(300, (rolled(ordinary_call), names, values), |((tool, mut args), name, value)| {
        prop_assert_ne!(session.check(tool, &args, now()).verdict(), Verdict::Deny);
        args[name] = value;
        prop_assert_eq!(session.check(tool, &args, now()).code(), Some(Code::UndeclaredArgument));
        Ok(())
    });
}

#[test]
fn a_malformed_call_is_denied_even_where_the_role_would_ask() {
    let session = start(&guard(), &generous());
    let cases = rolled(|dice| {
        let (tool, args) = ordinary_call(dice);
        let (whole, it) = (args.to_string(), &args["it"]);
        let cut: String = whole.chars().take(dice.between(1, whole.chars().count() - 1)).collect();
        let broken = [
            cut,
            format!("{whole} {whole}"),
            format!("[{whole}]"),
            format!(r#"{{"it": {it}, "it": {it}}}"#),
            format!(r#"{{"it": {{"it": {it}}}}}"#),
            format!(r#"{{"it": {it}, "note": {}1{}}}"#, "[".repeat(70), "]".repeat(70)),
            r#"{"it": null}"#.to_owned(),
            r#"{"it": "a\u0000b"}"#.to_owned(),
            "{}".to_owned(),
        ];
        (tool, dice.pick(&broken))
    });
    check(600, cases, |(tool, text)| {
        let code = session.check(tool, text.as_str(), now()).code();
        prop_assert!(matches!(code, Some(Code::MalformedCall | Code::TooLarge)), "{:?}", code);
        Ok(())
    });
}

/// Allows all that a pattern can, and asks about the rest.
fn generous() -> Role {
    let role = any_tool().allow(Action::Autorun, "/").otherwise_ask();
    TOPICS.iter().fold(role, |role, topic| role.allow(topic.action(), topic.kind.everything()))
}

fn ordinary_call(dice: &mut Dice) -> (&'static str, Value) {
    let topic = dice.pick(&TOPICS);
    (dice.pick(topic.tools), json!({"it": topic.kind.argument(&[topic.kind.resource(dice)])}))
}
