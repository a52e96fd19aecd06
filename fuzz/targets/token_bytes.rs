//! Any bytes or text as a token: only what the root signed opens.
#![no_main]

use std::sync::LazyLock;

use capguard::{BlockId, Platform, Token};
use capguard_fuzz::fixture::{self, HOLDER, ROOT, now, seed};
use capguard_fuzz::seeds::{self, Seeds};
use capguard_fuzz::{refused, target};

target!(seeds, check);

static GENUINE: LazyLock<[Token; 4]> = LazyLock::new(|| {
    let root = fixture::start(&fixture::guard(Platform::Linux), "stateful", Platform::Linux);
    let child = root.narrow("plain").at(now()).unwrap();
    assert!(child.check("fetch", r#"{"url": "docs.rs"}"#, now()).code().is_none());
    let (root, labelled) = (root.token().unwrap(), child.token().unwrap());
    [root.bind(HOLDER.public(), &seed("bind")).unwrap(), labelled.seal().unwrap(), labelled, root]
});
static GENUINE_IDS: LazyLock<Vec<Vec<BlockId>>> = LazyLock::new(|| {
    GENUINE.iter().map(|token| token.inspect(&[ROOT.public()]).unwrap().ids()).collect()
});

fn seeds() -> Seeds {
    let forms = |token: &Token| [token.expose_bytes().to_vec(), token.expose_secret().into_bytes()];
    let golden = seeds::files("golden", "").into_iter().filter_map(|text| text.parse().ok());
    GENUINE.iter().cloned().chain(golden).flat_map(|token| forms(&token)).collect()
}

fn check(input: &[u8]) -> bool {
    let read = Token::from_bytes(input).or_else(|_| String::from_utf8_lossy(input).parse());
    let token = match read {
        Ok(token) => token,
        Err(error) => return refused(error),
    };
    assert_eq!(token.expose_secret().parse().as_ref(), Ok(&token));

    let (claimed, proven) = (token.inspect_unverified(), token.inspect(&[ROOT.public()]));
    if let Ok(claimed) = &claimed {
        claimed.to_string().split('\n').for_each(capguard_fuzz::assert_one_line);
        // Neither needs a key, so a holder does both to a token that it cannot verify.
        let terms = fixture::POLICY.terms("plain").var("workspace", "/w").home("/w/home");
        if let Ok(narrowed) = terms.narrow(&token, &seed("narrow"), now()) {
            assert!(narrowed.inspect_unverified().unwrap().ids().starts_with(&claimed.ids()));
        }
        if let Ok(sealed) = token.seal() {
            assert_eq!(sealed.inspect_unverified().unwrap().ids(), claimed.ids());
        }
    }
    let opened = fixture::guard(Platform::Linux).open(&token).at(now());
    match proven {
        Ok(proven) => {
            assert!(GENUINE_IDS.contains(&proven.ids()), "a forged token verified");
            assert_eq!(opened.unwrap().id(), *proven.ids().last().unwrap());
        }
        Err(error) => {
            assert!(opened.is_err(), "opened despite {error}");
            refused(error);
        }
    }
    claimed.is_ok()
}
