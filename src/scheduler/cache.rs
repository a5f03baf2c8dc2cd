//! Answers that are worked out once and then shared.

use std::{cell::RefCell, hash::Hash, rc::Rc};

use hashbrown::HashMap;

/// Holds at most `LIMIT` answers. One that fills up starts again, which bounds memory when every pod differs.
pub struct Cache<K, V, const LIMIT: usize = { usize::MAX }>(RefCell<HashMap<K, Rc<V>>>);

impl<K, V, const LIMIT: usize> Default for Cache<K, V, LIMIT> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V, const LIMIT: usize> Cache<K, V, LIMIT> {
    /// `compute` may use this cache too.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> Rc<V> {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let answer = Rc::new(compute());
        let mut answers = self.0.borrow_mut();
        if answers.len() >= LIMIT {
            answers.clear();
        }
        answers.insert(key, answer.clone());
        answer
    }

    pub fn known(&self, key: &K) -> Option<Rc<V>> {
        self.0.borrow().get(key).cloned()
    }

    pub fn forget(&mut self, key: &K) {
        self.0.get_mut().remove(key);
    }

    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }
}
