//! Names a kind of store, so that one case can run on several.

use crate::support::databases::Database;

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    Redis,
    Postgres,
    Sqlite,
}

impl Backend {
    pub const ALL: [Self; 3] = [Self::Redis, Self::Postgres, Self::Sqlite];

    pub async fn start(self) -> Database {
        match self {
            Self::Redis => Database::redis().await,
            Self::Postgres => Database::postgres().await,
            Self::Sqlite => Database::sqlite().await,
        }
    }
}
