//! When each process next acts, and whose turn it is.

use super::tournament::Tournament;
use crate::machine::is_by;
use p2vlmc::RunRng;
use rand::RngExt;

/// Processes that let no time pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    /// It can act now, from a committed location.
    Committed,
    Ready,
    /// It can neither act nor wait. That is an error, unless another's step frees it.
    Stuck,
}

pub struct Agenda {
    later: Tournament,
    queues: [Vec<u32>; 3],
    /// Each process's queue, and its position there.
    places: Vec<Option<(Queue, u32)>>,
}

/// An index below `count`, at no cost when there is no choice.
#[inline]
pub fn choose(count: usize, rng: &mut RunRng) -> usize {
    if count == 1 { 0 } else { rng.random_range(0..count as u32) as usize }
}

impl Agenda {
    pub fn new(processes: usize) -> Self {
        Self {
            later: Tournament::new(processes),
            queues: Default::default(),
            places: vec![None; processes],
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.later.clear();
        for queue in &mut self.queues {
            queue.drain(..).for_each(|process| self.places[process as usize] = None);
        }
    }

    /// The earliest time of those in no queue.
    #[inline]
    pub fn next_time(&self) -> f64 {
        self.later.earliest()
    }

    #[inline]
    pub fn queue(&self, queue: Queue) -> &[u32] {
        &self.queues[queue as usize]
    }

    #[inline]
    pub fn schedule(&mut self, process: usize, time: f64) {
        self.dequeue(process);
        self.later.set(process, time);
    }

    #[inline]
    pub fn enqueue(&mut self, process: usize, queue: Queue) {
        self.schedule(process, f64::INFINITY);
        self.places[process] = Some((queue, self.queue(queue).len() as u32));
        self.queues[queue as usize].push(process as u32);
    }

    #[inline]
    fn dequeue(&mut self, process: usize) {
        if let Some((queue, position)) = self.places[process].take() {
            let members = &mut self.queues[queue as usize];
            members.swap_remove(position as usize);
            if let Some(&moved) = members.get(position as usize) {
                self.places[moved as usize] = Some((queue, position));
            }
        }
    }

    /// Any member of a queue, with equal chances.
    #[inline]
    pub fn pick(&self, queue: Queue, rng: &mut RunRng) -> Option<usize> {
        let members = self.queue(queue);
        (!members.is_empty()).then(|| members[choose(members.len(), rng)] as usize)
    }

    /// The process whose time has come. If there are several, all become ready instead.
    #[inline]
    pub fn arrive(&mut self, now: f64) -> Option<usize> {
        let (winner, second) = self.later.winner();
        if !is_by(second, now) {
            return Some(winner);
        }
        while let Some(process) = self.later.pop(now) {
            self.enqueue(process, Queue::Ready);
        }
        None
    }
}
