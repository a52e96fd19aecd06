//! Text forms of keys and tokens, and that secrets stay out of other text.

use capguard::{Error, Prover, PublicKey, SecretKey, Seed, Token, TokenError};

use crate::support::{SEED, at, key, mint, root, stock_pair, terms, verifier};

#[test]
fn keys_have_the_stock_librarys_text_forms() {
    let stock = stock_pair(&root());
    assert_eq!(stock.private().to_prefixed_string(), root().expose_secret());
    assert_eq!(stock.public().to_string(), root().public().to_string());
    assert_eq!(serde_json::json!(root().public()), stock.public().to_string());
}

#[test]
fn a_seed_gives_a_new_key_each_time_and_the_same_ones_again() {
    let draw = |seed: Seed| [(); 2].map(|()| SecretKey::generate(&seed).public());
    let [first, second] = draw(Seed::from_bytes([5; 32]));
    assert_ne!(first, second);
    assert_eq!(draw(Seed::from_bytes([5; 32])), [first, second]);
    assert_ne!(key(6).public(), first);
}

#[test]
fn a_key_from_a_file_reads_like_a_clean_one() {
    let (private, public) = (root().expose_secret(), root().public());
    for (before, after) in [("", "\n"), ("\u{feff}", "\r\n"), ("  ", " \n\n")] {
        assert_eq!(
            format!("{before}{private}{after}").parse::<SecretKey>().unwrap().public(),
            public
        );
        assert_eq!(format!("{before}{public}{after}").parse(), Ok(public));
    }
}

#[test]
fn a_bad_key_is_named_and_never_repeated() {
    let (private, public) = (root().expose_secret(), root().public().to_string());
    let digits = private.strip_prefix("ed25519-private/").unwrap();
    let as_private = |text: &str| text.parse::<SecretKey>().unwrap_err();
    let as_public = |text: &str| text.parse::<PublicKey>().unwrap_err();
    for (error, expected) in [
        (as_private(&public), "the other half"),
        (as_public(&private), "the other half"),
        (as_private(""), "it is empty"),
        (as_private(digits), "`ed25519-private/`"),
        (as_private(&private[..private.len() - 1]), "64 hexadecimal digits"),
        (as_private(&format!("{private} x")), "64 hexadecimal digits"),
        (as_public(&format!("{public}00")), "64 hexadecimal digits"),
        (as_public(&format!("secp256r1/02{digits}")), "`ed25519/`"),
        (as_public(&format!("ed25519/01{}", "00".repeat(31))), "not a sound Ed25519 key"),
    ] {
        assert!(matches!(error, Error::Unreadable { .. }));
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error} {error:?}").contains(&digits[..12]), "{error}");
    }
}

#[test]
fn a_pasted_token_reads_like_a_clean_one() {
    // One length for each amount of padding.
    let tokens = ["a", "aa", "aaa"]
        .map(|name| terms("coder").audience(name).mint(&root(), &SEED, at(0)).unwrap());
    assert!(tokens.iter().any(|token| token.expose_secret().ends_with('=')));
    for token in tokens {
        let text = token.expose_secret();
        let lines: Vec<_> = text.as_bytes().chunks(61).map(String::from_utf8_lossy).collect();
        for pasted in [
            text.clone(),
            text.trim_end_matches('=').to_owned(),
            format!("biscuit:{text}"),
            format!("\u{feff}  biscuit: {text}\r\n"),
            format!("\"{text}\""),
            lines.join("\n"),
            lines.join("\r\n\t"),
            lines.join(" \u{a0}"),
        ] {
            assert_eq!(pasted.parse().as_ref(), Ok(&token));
        }
        assert_eq!(Token::from_bytes(token.expose_bytes()), Ok(token));
    }
}

#[test]
fn what_is_not_a_whole_token_is_malformed() {
    let text = mint("coder").expose_secret();
    let cut = (0..text.trim_end_matches('=').len()).map(|length| text[..length].to_owned());
    let others = ["biscuit:", "hello, world", "\u{1f36a}", "AAAA", &root().expose_secret()];
    for bad in cut.chain(others.map(str::to_owned)) {
        assert!(matches!(bad.parse::<Token>(), Err(TokenError::Malformed(_))), "{bad}");
    }
}

#[test]
fn nothing_prints_a_secret() {
    let builder = verifier().issuer(root());
    let mut shown = format!("{builder:?} {:#?} {:?}", root(), Seed::from_bytes([171; 32]));
    let guard = builder.audit(16).build().unwrap();
    let session = guard.start("coder").bind(root().public()).at(at(0)).unwrap();
    let token = session.token().unwrap();
    let inspection = token.inspect(&[root().public()]).unwrap();
    let prover = Prover::new(&token, root(), Seed::from_bytes([171; 32])).unwrap();
    shown += &format!("{guard:?} {session:?} {token:?} {prover:?} {inspection} {inspection:?}");
    shown += &format!("{:?} {:?}", guard.drain_audit(), token.inspect(&[key(9).public()]));
    shown += &String::from_utf8_lossy(&guard.snapshot());

    // A token ends with the private key that lets its bearer append.
    let next_key = &token.expose_bytes()[token.expose_bytes().len() - 32..];
    let root_key = hex::decode(&root().expose_secret()["ed25519-private/".len()..]).unwrap();
    shown.retain(|c| !c.is_whitespace());
    for secret in [next_key, &root_key, &[171; 32]] {
        let decimal = secret[..6].iter().map(u8::to_string).collect::<Vec<_>>().join(",");
        assert!(!shown.contains(&hex::encode(&secret[..6])) && !shown.contains(&decimal));
    }
    assert!(!shown.contains(&token.expose_secret()[..40]));
    assert!(shown.contains(&root().public().to_string()));
}
