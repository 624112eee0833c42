//! Who has read which cell, and so must look again when it changes.
//!
//! A reader takes a fresh ticket for each evaluation, and leaves it at every cell that it reads. A
//! write wakes the readers whose tickets there are still current. So nothing is ever unsubscribed,
//! and `a[i]` depends on one element, however `i` was computed.

/// A serial number above a reader's own.
type Ticket = u64;

const READER_BITS: u32 = 24;
/// Neither of these is ever left at a cell.
const WOKEN: Ticket = 0;
const IDLE: Ticket = 1;

#[derive(Clone, Default)]
pub struct Readers {
    by_cell: Vec<Vec<Ticket>>,
    tickets: Vec<Ticket>,
    /// Of the reader that is evaluating now.
    current: Ticket,
    /// In the order in which they were woken, each once.
    pub woken: Vec<u32>,
}

fn owner(ticket: Ticket) -> usize {
    (ticket & ((1 << READER_BITS) - 1)) as usize
}

impl Readers {
    pub fn new(cells: usize, readers: usize) -> Self {
        Self { by_cell: vec![Vec::new(); cells], tickets: vec![IDLE; readers], ..Self::default() }
    }

    /// Makes every ticket stale.
    pub fn reset(&mut self) {
        self.tickets.fill(IDLE);
        self.woken.clear();
    }

    #[inline]
    pub fn begin(&mut self, reader: usize) {
        let serial = ((self.current >> READER_BITS) + 1) << READER_BITS;
        self.current = serial.max(1 << READER_BITS) | reader as Ticket;
        self.tickets[reader] = self.current;
    }

    #[inline(never)]
    pub fn note_read(&mut self, cell: usize) {
        let list = &mut self.by_cell[cell];
        if list.last() == Some(&self.current) {
            return;
        }
        if list.len() == list.capacity() {
            Self::make_room(list, &self.tickets);
        }
        list.push(self.current);
    }

    /// A cell that is often read and seldom written would otherwise gather tickets without end.
    #[cold]
    fn make_room(list: &mut Vec<Ticket>, tickets: &[Ticket]) {
        list.retain(|&ticket| tickets[owner(ticket)] == ticket);
        list.reserve(list.len() + 8);
    }

    #[inline(always)]
    pub fn note_write(&mut self, cell: usize) {
        // While a model is being compiled, there are no lists.
        if self.by_cell.get(cell).is_some_and(|list| !list.is_empty()) {
            self.wake_readers(cell);
        }
    }

    fn wake_readers(&mut self, cell: usize) {
        let list = &mut self.by_cell[cell];
        for &ticket in &*list {
            let current = &mut self.tickets[owner(ticket)];
            if *current == ticket {
                *current = WOKEN;
                self.woken.push(owner(ticket) as u32);
            }
        }
        list.clear();
    }

    /// The reader is not woken again in this run.
    #[inline]
    pub fn retire(&mut self, reader: usize) {
        self.tickets[reader] = WOKEN;
    }

    #[inline]
    pub fn wake(&mut self, reader: usize) {
        if std::mem::replace(&mut self.tickets[reader], WOKEN) != WOKEN {
            self.woken.push(reader as u32);
        }
    }
}
