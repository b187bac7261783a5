//! A list of deadlines that knows its soonest.

use crate::clock::Tick;

/// A group is one cache line.
const FAN_OUT: usize = 8;
const VACANT: Tick = Tick::MAX;

/// A tournament tree. Unlike in a heap, a deadline keeps its place, so it can be changed there, and
/// most changes touch two cache lines however long the list is.
#[derive(Default)]
pub(super) struct Deadlines {
    /// The first `groups.len()` nodes each hold the soonest of the group with their number, and the
    /// list comes after them. Group 0 is the top, so node 0 stays vacant.
    groups: Vec<Group>,
    len: usize,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Group([Tick; FAN_OUT]);

impl Group {
    fn soonest(&self) -> Tick {
        self.0.into_iter().fold(VACANT, Tick::min)
    }
}

impl Deadlines {
    /// [`Tick::MAX`] if there is none.
    pub(super) fn soonest(&self) -> Tick {
        self.groups.first().map_or(VACANT, Group::soonest)
    }

    /// The place of the soonest deadline.
    pub(super) fn first(&self) -> Option<usize> {
        let (soonest, mut node) = (self.soonest(), 0);
        if soonest == VACANT {
            return (self.len > 0).then_some(0);
        }
        while let Some(Group(ticks)) = self.groups.get(node) {
            node = node * FAN_OUT + ticks.iter().position(|tick| *tick == soonest)?;
        }
        Some(node - self.groups.len())
    }

    pub(super) fn get(&self, place: usize) -> Tick {
        let node = self.groups.len() + place;
        self.groups[node / FAN_OUT].0[node % FAN_OUT]
    }

    pub(super) fn set(&mut self, place: usize, deadline: Tick) {
        let (mut node, mut tick) = (self.groups.len() + place, deadline);
        while node > 0 {
            let group = &mut self.groups[node / FAN_OUT];
            if std::mem::replace(&mut group.0[node % FAN_OUT], tick) == tick {
                break;
            }
            (node, tick) = (node / FAN_OUT, group.soonest());
        }
    }

    pub(super) fn push(&mut self, deadline: Tick) {
        if self.len == self.groups.len() * (FAN_OUT - 1) {
            self.fit();
        }
        self.set(self.len, deadline);
        self.len += 1;
    }

    /// Moves the last deadline into `place`, as [`Vec::swap_remove`] does.
    pub(super) fn swap_remove(&mut self, place: usize) {
        self.len -= 1;
        self.set(place, self.get(self.len));
        self.set(self.len, VACANT);
    }

    /// Makes the room twice what the list takes.
    pub(super) fn fit(&mut self) {
        let groups = vec![Group([VACANT; FAN_OUT]); 2 * self.len / (FAN_OUT - 1) + 1];
        let old = std::mem::replace(self, Self { groups, len: 0 });
        (0..old.len).for_each(|place| self.push(old.get(place)));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_first_is_the_soonest_of_a_plain_list() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut deadlines, mut plain) = (Deadlines::default(), Vec::new());
        // It grows to three levels, and then shrinks to nothing.
        for pushes_in_ten in [[6; 3000], [0; 3000]].concat() {
            let deadline = match random.random_range(0..500) {
                0..50 => Tick::MAX,
                nanos => Tick::MIN + Duration::from_nanos(nanos),
            };
            let place = random.random_range(0..plain.len().max(1));
            if plain.is_empty() || random.random_ratio(pushes_in_ten, 10) {
                deadlines.push(deadline);
                plain.push(deadline);
            } else if random.random_ratio(1, 3) {
                deadlines.set(place, deadline);
                plain[place] = deadline;
            } else {
                deadlines.swap_remove(place);
                plain.swap_remove(place);
            }
            if random.random_ratio(1, 100) {
                deadlines.fit();
            }
            let soonest = plain.iter().min();
            assert_eq!(deadlines.first().map(|place| &plain[place]), soonest);
            assert_eq!(deadlines.soonest(), *soonest.unwrap_or(&Tick::MAX));
        }
    }
}
