use std::ops::RangeInclusive;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// The few kinds of random choice that drawing a cluster takes.
pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.random_ratio(chance, 100)
    }

    pub fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }

    /// Draws something with this chance. As JSON, nothing is null, which the API server reads as unset.
    pub fn maybe<T>(&mut self, chance: u32, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(chance).then(|| draw(self))
    }

    pub fn some<T>(&mut self, count: RangeInclusive<usize>, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.between(count)).map(|_| draw(self)).collect()
    }
}
