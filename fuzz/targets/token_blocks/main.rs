//! Edited and generated blocks under valid signatures: whatever opens, a later block only narrows.
#![no_main]

mod edit;

use std::sync::LazyLock;

use arbitrary::Unstructured;
use biscuit_auth::format::schema;
use capguard::{Code, Error, Platform, Session, Token, TokenError};
use capguard_fuzz::fixture::{self, CALLS, ROOT, now};
use capguard_fuzz::{assert_one_line, assert_presentable, refused, seeds, target};
use ed25519_dalek::{Signer, SigningKey};
use prost::Message;

target!(seeds::noise, check);

/// The blocks of real tokens, which between them have every shape that the library writes.
static REAL: LazyLock<[Vec<schema::Block>; 4]> = LazyLock::new(|| {
    let guard = fixture::guard(Platform::Linux);
    let [plain, stateful] =
        ["plain", "stateful"].map(|role| fixture::start(&guard, role, Platform::Linux));
    let labelled = stateful.narrow("plain").tools(["fetch", "read", "send"]).at(now()).unwrap();
    assert!(labelled.check("fetch", r#"{"url": "docs.rs"}"#, now()).code().is_none());
    let child = plain.narrow("stateful").at(now()).unwrap();
    let bound = plain.narrow("plain").bind(fixture::HOLDER.public()).at(now()).unwrap();
    let renewed = guard.renew(&bound, std::time::Duration::from_secs(7200), now()).unwrap();
    [plain, child, labelled, renewed].map(|session| {
        let outer = schema::Biscuit::decode(session.token().unwrap().expose_bytes()).unwrap();
        let signed = [outer.authority].into_iter().chain(outer.blocks);
        signed.map(|signed| schema::Block::decode(signed.block.as_slice()).unwrap()).collect()
    })
});

fn check(input: &[u8]) -> bool {
    let Ok(blocks) = edit::blocks(&mut Unstructured::new(input), REAL.as_slice()) else {
        return false;
    };
    let guard = fixture::guard(Platform::Linux);
    let open = |token: &Token| guard.open(token).cwd("/w").fact("env", "test").at(now());
    let tokens = sign(&blocks, input);
    let (token, shorter) = tokens.split_last().unwrap();
    let session = match open(token) {
        Ok(session) => session,
        Err(error) => {
            assert_ne!(error, Error::Token(TokenError::BadSignature), "the target signs wrongly");
            return refused(error);
        }
    };
    let inspection = token.inspect_unverified().unwrap();
    inspection.to_string().split('\n').for_each(assert_one_line);
    assert_eq!(inspection.expires(), session.expires());

    if let Some(parent) = shorter.last() {
        assert_narrower(&session, &open(parent).unwrap());
    }
    for (tool, args) in CALLS {
        let decision = session.check(tool, args, now());
        assert_presentable(&decision);
        if let capguard::Decision::Allow(permit) = decision {
            permit.finish(String::new());
        }
    }
    true
}

fn assert_narrower(child: &Session, parent: &Session) {
    assert!(child.expires() <= parent.expires());
    for (tool, args) in CALLS {
        let before = parent.check(tool, args, now());
        // The other codes depend on what each session has done so far.
        if matches!(before.code(), Some(Code::NoRule | Code::AskRule | Code::DenyRule)) {
            let after = child.check(tool, args, now()).verdict();
            let by_rules = before.verdict();
            assert!(after >= by_rules, "{tool} {args}: {by_rules} became {after}");
        }
    }
}

/// A token for each prefix of `blocks`. The keys depend on `input`, so that inputs share no state.
fn sign(blocks: &[Vec<u8>], input: &[u8]) -> Vec<Token> {
    static ROOT_KEY: LazyLock<SigningKey> = LazyLock::new(|| {
        let text = ROOT.expose_secret();
        let digits = text.rsplit('/').next().unwrap();
        SigningKey::from_bytes(blake3::Hash::from_hex(digits).unwrap().as_bytes())
    });
    let next = SigningKey::from_bytes(blake3::hash(input).as_bytes());
    let next_key = schema::PublicKey { algorithm: 0, key: next.verifying_key().to_bytes().into() };
    let (mut signed, mut tokens) = (Vec::new(), Vec::new());
    for block in blocks {
        let key = if signed.is_empty() { &*ROOT_KEY } else { &next };
        // Biscuit's signature format 0: the block, the next key's algorithm, and that key.
        let signature = key.sign(&[block, &[0; 4][..], &next_key.key].concat());
        signed.push(schema::SignedBlock {
            block: block.clone(),
            next_key: next_key.clone(),
            signature: signature.to_vec(),
            external_signature: None,
            version: None,
        });
        let secret = schema::proof::Content::NextSecret(next.to_bytes().into());
        let outer = schema::Biscuit {
            root_key_id: None,
            authority: signed[0].clone(),
            blocks: signed[1..].to_vec(),
            proof: schema::Proof { content: Some(secret) },
        };
        tokens.push(Token::from_bytes(&outer.encode_to_vec()).unwrap());
    }
    tokens
}
