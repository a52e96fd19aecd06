//! Version 1 of keys and tokens keeps its meaning. The files are never written again.
//!
//! The key pair is the first test vector of RFC 8032. It signed the token, and holds it. The
//! token's blocks are: `operator` from `policy.v1.toml`, with an audience and a not-before;
//! monitors and a list of tools; two grants from a stock library; a holder; a handover; labels.
//! The first three have been renewed once.

use capguard::{Code, Label, Platform, Prover, PublicKey, SecretKey, Seed, Token, TokenError};
use serde_json::json;

use crate::policy_golden::{POLICY, RULINGS, builder};
use crate::support::{at, open_with};

const IDS: [&str; 4] = [
    "7f8d5bb9594f737398150c26f31c0efa",
    "ef510094bb96232ff7aa56b80531b9a0",
    "831568833b24ec28a68f8d3d451bcaa9",
    "48da6938b6d4dfadcd30d20e2af17d68",
];

fn private() -> SecretKey {
    include_str!("../golden/key.v1.private").parse().unwrap()
}

fn public() -> PublicKey {
    include_str!("../golden/key.v1.public").parse().unwrap()
}

fn token() -> Token {
    include_str!("../golden/token.v1.txt").parse().unwrap()
}

#[test]
fn the_keys_are_a_pair_and_are_written_as_they_were() {
    assert_eq!(private().public(), public());
    assert_eq!(private().expose_secret(), include_str!("../golden/key.v1.private").trim());
    assert_eq!(public().to_string(), include_str!("../golden/key.v1.public").trim());
}

#[test]
fn the_token_has_its_ids_and_terms() {
    let inspection = token().inspect(&[public()]).unwrap();
    let ids: Vec<_> = inspection.ids().iter().map(ToString::to_string).collect();
    assert_eq!(ids, IDS);
    assert_eq!((inspection.expires(), inspection.holder()), (at(9000), Some(public())));
    assert_eq!(token().expose_secret(), include_str!("../golden/token.v1.txt").trim());

    let guard = || builder(&POLICY).trust(public()).audience("tools");
    let refusal = |guard, now| open_with(guard, &token(), now).unwrap_err();
    let before = capguard::Timestamp::from_unix_millis(at(0).unix_millis() - 1);
    assert_eq!(refusal(guard(), before), TokenError::NotYetValid(at(0)));
    assert_eq!(refusal(guard().audience("other"), at(0)), TokenError::Audience("tools".into()));
    assert_eq!(refusal(guard().ledger("other"), at(0)), TokenError::Ledger("main".into()));
    assert_eq!(
        refusal(guard().platform(Platform::MacOs), at(0)),
        TokenError::Platform("linux".into())
    );

    let session = open_with(guard(), &token(), at(0)).unwrap();
    assert_eq!(session.labels(), [Label::Private]);
    assert_eq!(session.phase().as_deref(), Some("edit"));
    assert_eq!(session.check("run_tests", "{}", at(0)).code(), Some(Code::BadProof));
    let deeper = session.narrow("routine").at(at(0));
    assert_eq!(deeper.err(), Some(TokenError::TooDeep(0).into()));
}

#[test]
fn the_token_judges_calls_as_it_did() {
    let guard = builder(&POLICY).trust(public()).audience("tools").build().unwrap();
    let session = guard.open(&token()).cwd("/srv/app").fact("env", "staging").at(at(0)).unwrap();
    let prover = Prover::new(&token(), private(), Seed::from_bytes([4; 32])).unwrap();
    let code = |tool: &str, it: &str| {
        let args = json!({"it": it});
        let proof = prover.prove("tools", tool, &args, at(0)).unwrap();
        session.call(tool, &args).proof(&proof).check(at(0)).code()
    };
    let later_blocks = [
        ("fetch", "docs.rs", Some(Code::NoRule)),
        ("write_file", "frozen/a", Some(Code::DenyRule)),
        ("read_file", "README.md", Some(Code::NoRule)),
        ("pay", "0.49", Some(Code::DenyRule)),
        ("pay", "1000", Some(Code::DenyRule)),
        ("set_env", "RUST_MIN_STACK", Some(Code::DenyRule)),
    ];
    for (tool, it, expected) in RULINGS.iter().chain(&later_blocks) {
        assert_eq!(code(tool, it), *expected, "{tool} {it}");
    }
    assert_eq!([(); 2].map(|()| code("commit", "a")), [None, Some(Code::Monitor)]);
}
