//! Recognising secrets, by the key that they are under and by their shape.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;

use crate::protocol::cut;

pub(super) const REDACTED: &str = "[redacted]";

/// Text is searched this far past its cap, so that a secret which straddles the cap is seen whole.
const OVERLAP: usize = 2048;

/// A key is secret if it holds one of these, once its case and punctuation are gone.
const SECRET_WORDS: [&str; 16] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "accesskey",
    "privatekey",
    "signingkey",
    "authorization",
    "credential",
    "cookie",
    "sessionid",
    "cardnumber",
    "creditcard",
    "connectionstring",
    "bearer",
];
/// Or if it ends with one of these: `max_tokens` and `author` are no secrets.
const SECRET_ENDINGS: [&str; 8] = [
    "token",
    "auth",
    "pwd",
    "jwt",
    "otp",
    "cvv",
    "ssn",
    "signature",
];

/// Group 1, where a shape has one, is the context that stays.
const SHAPES: [&str; 7] = [
    r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[^\x00]*",
    r"(?i)\b((?:bearer|basic) +)[\w.~+/=-]{8,}",
    r"(://)[^\s/?#]+(?P<after>@)",
    r#"(?i)((?:pass(?:word|wd)?|pwd|secret|token|key|auth|credential|sig(?:nature)?)\\?["']? *[=:] *)(?:\\?"[^"]*"|'[^']*'|[^\s"'&,;]+)"#,
    r"(://[^\s?#]*[?#])[^\s\x22'<>]+",
    // By itself, or the search for each key below would first follow a false JWT to the text's end.
    r"()\beyJ[\w-]+\.[\w-]+\.[\w-]*",
    concat!(
        r"()\b(?:[spr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}",
        r"|glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35}|(?:ph[a-z]|npm|hf|whsec)_\w{20,})",
    ),
];

/// If a shape failed to compile, which a test rules out, all text would be withheld.
static PATTERNS: LazyLock<Option<Vec<Regex>>> =
    LazyLock::new(|| SHAPES.iter().map(|shape| Regex::new(shape).ok()).collect());

pub(super) fn normalise_key(key: &str) -> String {
    let letters = key.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// `key` has been normalised.
pub(super) fn is_secret_key(key: &str) -> bool {
    SECRET_WORDS.iter().any(|word| key.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

/// At most `max_bytes` of `text`, without what looks like a secret.
pub(super) fn redact(text: &str, max_bytes: usize) -> String {
    let Some(patterns) = &*PATTERNS else {
        return REDACTED.to_owned();
    };
    let mut text = cut(text, max_bytes + OVERLAP).to_owned();
    for pattern in patterns {
        if let Cow::Owned(clean) = pattern.replace_all(&text, "${1}[redacted]${after}") {
            text = clean;
        }
    }
    text.truncate(text.floor_char_boundary(max_bytes));
    text
}

/// A URI without its userinfo, query and fragment, where credentials travel.
pub(crate) fn public_part(uri: &str) -> Cow<'_, str> {
    let uri = uri.split(['?', '#']).next().unwrap_or_default();
    match uri.split_once(':') {
        // All the rest of such a URI is content.
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("data") => "data:".into(),
        Some((scheme, rest)) if rest.starts_with("//") => {
            let (authority, path) =
                rest[2..].split_at(rest[2..].find('/').unwrap_or(rest.len() - 2));
            // A password with a slash in it, unescaped, runs on into the path.
            let has_password = (authority.rsplit_once(':'))
                .is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
            let end = if has_password {
                rest.len() - 2
            } else {
                authority.len()
            };
            match rest[2..][..end].rfind('@') {
                Some(at) => format!("{scheme}://{}", &rest[2 + at + 1..]).into(),
                // Its `@` was beyond a `?` or `#` in the password.
                None if has_password && path.is_empty() => format!("{scheme}://").into(),
                None => uri.into(),
            }
        }
        _ => uri.into(),
    }
}
