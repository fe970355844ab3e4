//! Cycles of threads that wait for each other.

/// That a thread waits for another.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// The holder's place among the threads.
    pub holder: usize,
    /// The waiter's place among the readings.
    pub reading: usize,
}

/// The cycles among `waits`, which has one place for each thread, whose readings all still hold.
pub(super) fn find(waits: &[Option<Wait>], mut still_holds: impl FnMut(usize) -> bool) -> Vec<Vec<usize>> {
    let holder = |thread: &usize| waits[*thread].map(|wait| wait.holder);
    let mut is_visited = vec![false; waits.len()];
    let mut cycles = Vec::new();
    for start in 0..waits.len() {
        let chain = std::iter::successors(Some(start), holder);
        let mut path: Vec<_> = chain.take_while(|thread| !std::mem::replace(&mut is_visited[*thread], true)).collect();
        let end = path.last().and_then(holder);
        if let Some(first) = path.iter().position(|thread| Some(*thread) == end) {
            cycles.push(path.split_off(first));
        }
    }
    cycles.retain(|cycle| cycle.iter().filter_map(|thread| waits[*thread]).all(|wait| still_holds(wait.reading)));
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(holders: &[Option<usize>]) -> Vec<Option<Wait>> {
        holders.iter().enumerate().map(|(reading, holder)| holder.map(|holder| Wait { holder, reading })).collect()
    }

    #[test]
    fn a_cycle_is_found_once_and_without_those_who_queue_behind_it() {
        let waits = waits(&[Some(1), Some(2), Some(1), Some(2), None, Some(4), Some(6)]);
        assert_eq!(find(&waits, |_| true), [vec![1, 2], vec![6]]);
    }

    #[test]
    fn a_cycle_that_a_second_reading_does_not_find_is_no_deadlock() {
        assert!(find(&waits(&[Some(1), Some(0)]), |reading| reading == 0).is_empty());
    }
}
