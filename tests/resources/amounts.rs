//! Amounts are exact, non-negative decimals with a unit.

use serde_json::json;

use crate::support::*;

const RULES: &str =
    "allow.spend = ['<= 100 USD']\nask.spend = ['> 100 USD']\ndeny.spend = ['>= 1000 USD']";

#[test]
fn a_bound_is_exact() {
    let rows = [
        (json!(0), ALLOW),
        (json!(99.99), ALLOW),
        (json!(100), ALLOW),
        (json!("100.00"), ALLOW),
        (json!(1e2), ALLOW),
        (json!(100.01), ASK),
        (json!("100.000000001"), ASK),
        (json!(999.99), ASK),
        (json!(1000), DENIED),
        (json!("1000"), DENIED),
    ];
    expect(&session(RULES), "pay", &rows);
}

#[test]
fn what_is_not_a_plain_amount_is_malformed() {
    let texts = [
        "-1", "NaN", "inf", "1,000", "$5", "5 USD", "0x10", "010", "\u{665}", "", "+5", "1.x", "1.",
    ];
    let others = [json!(-0.01), json!(1e300), json!(u64::MAX), json!(true), json!({"value": 1})];
    let rows: Vec<_> = texts.map(|text| json!(text)).into_iter().chain(others).collect();
    let rows: Vec<_> = rows.into_iter().map(|amount| (amount, MALFORMED)).collect();
    expect(&session("allow.spend = ['*']"), "pay", &rows);
}

#[test]
fn units_do_not_convert() {
    let session = session_with("pay_eur = { spend = { arg = 'it', unit = 'EUR' } }", RULES);
    expect(&session, "pay", &[(5, ALLOW)]);
    expect(&session, "pay_eur", &[(5, NO_RULE)]);
}

#[test]
fn sums_do_not_drift() {
    let session = session("allow.spend = ['*']\nbudget.spend = '0.3 USD'");
    expect(&session, "pay", &[(0.1, ALLOW), (0.2, ALLOW), (1e-12, "deny: budget_spent")]);
}
