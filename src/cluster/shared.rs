//! Values that are stored once however many objects hold them, and compared by address.

use std::{
    cmp::Ordering,
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    ops::Deref,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A value of which equal copies are one allocation. Equality and hashing go by address; order goes by value.
pub struct Shared<T>(Arc<T>);

/// An interned string.
pub type Sym = Shared<Box<str>>;

/// A type with a pool of its own. Implement it with `pooled!`.
pub trait Pooled: Hash + Eq + Sized + 'static {
    fn pool() -> &'static Pool<Self>;
}

macro_rules! pooled {
    ($($kind:ty),+) => {$(
        impl $crate::cluster::shared::Pooled for $kind {
            fn pool() -> &'static $crate::cluster::shared::Pool<Self> {
                static POOL: $crate::cluster::shared::Pool<$kind> = $crate::cluster::shared::Pool::new();
                &POOL
            }
        }
    )+};
}
pub(super) use pooled;

pooled!(Box<str>);

/// The live values of one type. It is process-wide, so that two equal values always have one address.
pub struct Pool<T> {
    entries: Mutex<Entries<T>>,
    /// Decoding starts each field from this, so it is not looked up each time.
    default: OnceLock<Shared<T>>,
}

struct Entries<T> {
    table: HashTable<(u64, Arc<T>)>,
    /// The size at which values that nobody holds are dropped next.
    sweep_at: usize,
}

const MIN_SWEEP_INTERVAL: usize = 256;

impl<T> Pool<T> {
    pub const fn new() -> Self {
        Self {
            entries: Mutex::new(Entries {
                table: HashTable::new(),
                sweep_at: MIN_SWEEP_INTERVAL,
            }),
            default: OnceLock::new(),
        }
    }

    /// Drops the values that nobody holds.
    pub fn sweep(&self) {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).sweep();
    }

    fn intern<K>(&self, key: K, equal: impl Fn(&T, &K) -> bool, make: impl FnOnce(K) -> T) -> Shared<T>
    where
        K: Hash,
    {
        let hash = FixedState::default().hash_one(&key);
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = entries
            .table
            .find(hash, |(other, known)| *other == hash && equal(known, &key))
        {
            return Shared(known.clone());
        }
        if entries.table.len() >= entries.sweep_at {
            entries.sweep();
        }
        let value = Arc::new(make(key));
        entries
            .table
            .insert_unique(hash, (hash, value.clone()), |(hash, _)| *hash);
        Shared(value)
    }
}

impl<T> Entries<T> {
    fn sweep(&mut self) {
        // A count of one is the pool's own, and nobody can take another while the pool is locked.
        self.table.retain(|(_, value)| Arc::strong_count(value) > 1);
        if self.table.len() < self.table.capacity() / 4 {
            self.table.shrink_to_fit(|(hash, _)| *hash);
        }
        // Sweeping at each eighth of growth bounds the waste, at a constant cost per new value.
        self.sweep_at = self.table.len() + (self.table.len() / 8).max(MIN_SWEEP_INTERVAL);
    }
}

impl<T: Pooled> Shared<T> {
    pub fn new(value: T) -> Self {
        T::pool().intern(value, |known, value| known == value, |value| value)
    }
}

impl From<&str> for Sym {
    fn from(text: &str) -> Self {
        // Protobuf sends an empty string for most unset fields, and this spares them the lock.
        if text.is_empty() {
            return Self::default();
        }
        <Box<str>>::pool().intern(text, |known, text| **known == **text, Box::from)
    }
}

impl Sym {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Pooled + Default> Default for Shared<T> {
    fn default() -> Self {
        T::pool().default.get_or_init(|| Self::new(T::default())).clone()
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Shared<T> {}

impl PartialEq<str> for Sym {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Sym {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(Arc::as_ptr(&self.0).addr());
    }
}

impl<T: Ord> PartialOrd for Shared<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for Shared<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            Ordering::Equal
        } else {
            self.0.cmp(&other.0)
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: fmt::Display> fmt::Display for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Sym {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Sym {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl de::Visitor<'_> for Text {
            type Value = Sym;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Sym, E> {
                Ok(text.into())
            }
        }

        deserializer.deserialize_str(Text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Eq, Hash)]
    struct Revision(usize);
    pooled!(Revision);

    #[test]
    fn values_that_nobody_holds_do_not_pile_up() {
        let kept = Shared::new(Revision(0));
        (1..100_000).for_each(|number| drop(Shared::new(Revision(number))));
        let size = || Revision::pool().entries.lock().unwrap().table.len();
        assert!(size() <= 2 * MIN_SWEEP_INTERVAL);
        Revision::pool().sweep();
        assert_eq!(size(), 1);
        assert_eq!(kept, Shared::new(Revision(0)));
    }
}
