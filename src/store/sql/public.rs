//! What the public SQL stores have in common.

/// Gives a public newtype of `SqlStore` its settings, `Debug` and `SessionStore`.
macro_rules! public_store {
    ($name:ident) => {
        const _: () = {
            use std::fmt;

            use bytes::Bytes;
            use $crate::store::{
                Expiry, Head, Key, Record, Removal, SessionStore, StoreFuture, Tag, Touch, layout,
            };

            impl $name {
                /// Keeps these records apart from those of any other namespace. The default is
                /// `""`.
                #[must_use]
                pub fn namespace(mut self, name: &str) -> Self {
                    self.0.namespace = layout::namespace(name);
                    self
                }

                /// How many records of each kind a sweep leaves. The default is
                /// [`DEFAULT_MAX_RECORDS`](crate::store::DEFAULT_MAX_RECORDS).
                #[must_use]
                pub fn max_records(mut self, max: usize) -> Self {
                    self.0.max_records = max;
                    self
                }
            }

            impl fmt::Debug for $name {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.debug_struct(stringify!($name))
                        .field("namespace", &self.0.namespace)
                        .field("max_records", &self.0.max_records)
                        .finish_non_exhaustive()
                }
            }

            impl SessionStore for $name {
                fn create(&self, key: Key, head: Head, expiry: Expiry) -> StoreFuture<'_, bool> {
                    self.0.create(key, head, expiry)
                }

                fn load(&self, key: Key, touch: Touch) -> StoreFuture<'_, Option<Record>> {
                    self.0.load(key, touch)
                }

                fn epochs<'a>(&'a self, keys: &'a [Key]) -> StoreFuture<'a, Vec<Option<u64>>> {
                    self.0.epochs(keys)
                }

                fn swap(&self, key: Key, epoch: u64, head: Head) -> StoreFuture<'_, bool> {
                    self.0.swap(key, epoch, head)
                }

                fn put(
                    &self,
                    key: Key,
                    epoch: u64,
                    field: Tag,
                    value: Option<Bytes>,
                ) -> StoreFuture<'_, bool> {
                    self.0.put(key, epoch, field, value)
                }

                fn remove(&self, key: Key, when: Removal) -> StoreFuture<'_, bool> {
                    self.0.remove(key, when)
                }

                fn remove_held_by(&self, holder: Tag) -> StoreFuture<'_, u64> {
                    self.0.remove_held_by(holder)
                }

                fn sweep(&self) -> StoreFuture<'_, bool> {
                    self.0.sweep()
                }
            }
        };
    };
}

pub(super) use public_store;
