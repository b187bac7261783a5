//! Opening a store connects to nothing, so these need no runtime.

use mcp_sessions::store::from_url;

fn refusal(url: &str) -> String {
    let error = from_url(url).err().expect(url);
    assert!(
        !format!("{error} {error:?}").contains("secret"),
        "{error:?}"
    );
    error.to_string()
}

#[test]
fn each_scheme_opens_or_names_its_feature() {
    let postgres = ("`postgres`", cfg!(feature = "postgres"));
    let redis = ("`redis`", cfg!(feature = "redis"));
    for (url, (feature, enabled)) in [
        ("redis://:secret@127.0.0.1:1/3", redis),
        ("rediss://user:secret@[::1]:1", redis),
        ("postgres://user:secret@127.0.0.1:1/db", postgres),
        ("postgresql://127.0.0.1:1/db?sslmode=verify-full", postgres),
        (
            "sqlite://no/such.db",
            ("`sqlite`", cfg!(feature = "sqlite")),
        ),
    ] {
        if enabled {
            assert!(from_url(url).is_ok(), "{url}");
        } else {
            assert!(refusal(url).contains(feature), "{url}");
        }
    }
}

#[test]
fn a_bad_url_is_refused_without_its_password() {
    assert!(refusal("mysql://user:secret@localhost").contains("`mysql`"));
    for url in [
        "",
        "user:secret@localhost",
        "user:secret@localhost/?next=a://b",
        "redis://",
        "redis://:secret@localhost:port",
        "redis://:secret@localhost/db",
        "rediss://:secret@localhost#insecure",
        "postgres://user:secret@localhost:99999",
        "postgres://user:secret/x@localhost",
        "postgres://user:secret@localhost?sslmode=maybe",
        "sqlite://",
        "sqlite://:memory:",
        "sqlite://a.db?mode=memory",
        "sqlite://a.db?password=secret",
    ] {
        refusal(url);
    }
}

#[cfg(all(feature = "postgres", feature = "redis", feature = "sqlite"))]
#[test]
fn a_backend_refuses_another_backends_url() {
    use mcp_sessions::store::{PostgresStore, RedisStore, SqliteStore};

    assert!(PostgresStore::new("redis://localhost").is_err());
    assert!(RedisStore::new("sqlite://a.db").is_err());
    assert!(SqliteStore::new("postgres://localhost").is_err());
}
