//! A thread's servers in one allocation, which never leaves the process.
//!
//! As structs they take several times the room, scattered over the heap, and in a large store each
//! piece is a cache miss.

use std::{collections::BTreeMap, ffi::OsString, iter, path::PathBuf, sync::Arc};

use postcard::{Result, from_bytes, take_from_bytes, to_io};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{ClientOptions, McpServerDescriptor, Servers, Transport, store::select};

/// Most descriptors fit.
const ROOM: usize = 256;

/// Each server's id and then its bytes, so that the others need not be unpacked.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Packed(Arc<[u8]>);

impl Packed {
    pub(super) fn new(servers: Servers) -> Result<Self> {
        let (mut all, mut one) = (Vec::with_capacity(ROOM), Vec::with_capacity(ROOM));
        for (id, server) in servers {
            let transport = server.transport.map(Tagged);
            let fields: Fields = (transport, server.prefix, server.client_options);
            one.clear();
            to_io(&fields, &mut one)?;
            to_io(&(id, one.len()), &mut all)?;
            all.extend(&one);
        }
        Ok(Self(all.into()))
    }

    /// The server with this id or, if no id is given, the sole server.
    pub(super) fn get(&self, server_id: Option<&str>) -> Result<Option<McpServerDescriptor>> {
        let mut rest = &*self.0;
        let servers = iter::from_fn(|| {
            let server: (&str, &[u8]);
            (server, rest) = take_from_bytes(rest).ok()?;
            Some(server)
        });
        let fields = select(servers, server_id).map(from_bytes::<Fields>);
        let unpack = |(transport, prefix, client_options): Fields| McpServerDescriptor {
            transport: transport.map(|Tagged(transport)| transport),
            prefix,
            client_options,
        };
        Ok(fields.transpose()?.map(unpack))
    }
}

type Fields = (Option<Tagged>, Option<String>, ClientOptions);

/// A transport's JSON form has its tag among its fields, which a binary format cannot read back.
#[derive(Serialize, Deserialize)]
struct Tagged(#[serde(with = "TagFirst")] Transport);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Transport")]
enum TagFirst {
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        #[serde(with = "any_path")]
        cwd: Option<PathBuf>,
    },
}

/// serde refuses a path that is not text.
mod any_path {
    use super::{Deserialize, Deserializer, OsString, PathBuf, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(
        path: &Option<PathBuf>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        (path.as_ref().map(|path| path.as_os_str())).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<OsString>::deserialize(deserializer)?.map(PathBuf::from))
    }
}
