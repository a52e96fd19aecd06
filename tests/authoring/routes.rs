//! How a review words a route to code.

use capguard::review::Review;
use capguard::{Platform, Policy};

#[test]
fn a_route_through_build_files_names_the_grant_behind_it() {
    let text = "version = 1\ntools.t.write = 'p'\n[roles.r]\nttl = '1h'\nallow.tool = '*'
        allow.write = '/w/o.txt'\nask.write = '/x'";
    let policy = Policy::from_toml(text).unwrap();
    let review = Review::of_role(policy.terms("r").platform(Platform::Linux), None).unwrap();
    let text = review.to_string();
    for grant in ["/w/o.txt", "/x"] {
        assert!(text.contains(&format!("`@build-files` at or beneath `{grant}`\n")), "{text}");
    }
}
